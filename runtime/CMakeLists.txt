file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
accy_add_layer(accy_runtime SOURCES ${sources} LIBRARIES nlohmann_json::nlohmann_json)
target_include_directories(accy_runtime SYSTEM PRIVATE "${ACCY_DLPACK_INCLUDE_DIR}"
                                                       "${ACCY_XXHASH_INCLUDE_DIR}")
