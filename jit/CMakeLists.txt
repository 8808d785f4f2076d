accy_add_layer(accy_jit SOURCES backend.cpp installation.cpp shared_library.cpp)
file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(accy_jit PRIVATE "ACCY_LIBRARIES_FROM_PROGRAMS=\"${libraries}\"")
target_include_directories(accy_jit SYSTEM PRIVATE "${ACCY_XXHASH_INCLUDE_DIR}")

add_subdirectory(cpu)
add_subdirectory(cuda)
