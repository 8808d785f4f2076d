accy_add_layer(accy_jit_cpu SOURCES architecture.cpp backend.cpp cblas.cpp compiler.cpp machine.cpp
                                    memory.cpp plugin_loader.cpp process.cpp processor.cpp)
file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(accy_jit_cpu PRIVATE "ACCY_LIBRARIES_FROM_PROGRAMS=\"${libraries}\"")

if(ACCY_WITH_CPU)
  add_subdirectory(plugins)
endif()
