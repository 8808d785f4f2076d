accy_add_layer(accy_jit_cpu SOURCES architecture.cpp backend.cpp compiler.cpp machine.cpp
                                    memory.cpp plugin_loader.cpp pool.cpp)

if(ACCY_WITH_CPU)
  add_subdirectory(plugins)
endif()
