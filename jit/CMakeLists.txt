accy_add_layer(accy_jit SOURCES backend.cpp shared_library.cpp)
target_include_directories(accy_jit SYSTEM PRIVATE "${ACCY_XXHASH_INCLUDE_DIR}")

foreach(backend cpu cuda)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${backend}/CMakeLists.txt")
    add_subdirectory(${backend})
  endif()
endforeach()
