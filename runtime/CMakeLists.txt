file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/runtime/api/c/[^/]*$") # a library of its own
accy_add_layer(accy_runtime SOURCES ${sources}
               LIBRARIES nlohmann_json::nlohmann_json "${ACCY_ZSTD_LIBRARY}")
target_include_directories(accy_runtime SYSTEM PRIVATE "${ACCY_DLPACK_INCLUDE_DIR}"
                                                       "${ACCY_XXHASH_INCLUDE_DIR}"
                                                       "${ACCY_ZSTD_INCLUDE_DIR}")
target_compile_definitions(accy_runtime PRIVATE "ACCY_VERSION=\"${PROJECT_VERSION}\"")

# The tables that ship with accy lie beside the library, each named by its device's fingerprint.
file(GLOB tables CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/tables/*.aqt")
foreach(table ${tables})
  configure_file("${table}" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/accy-tables/" COPYONLY)
endforeach()
