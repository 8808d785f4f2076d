accy_add_layer(accy_cache SOURCES entry.cpp folder.cpp stamp.cpp store.cpp)
target_include_directories(accy_cache SYSTEM PRIVATE "${ACCY_XXHASH_INCLUDE_DIR}")
