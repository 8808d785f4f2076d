accy_add_layer(accy_jit_cpu SOURCES architecture.cpp backend.cpp compiler.cpp machine.cpp
                                    memory.cpp parallel.cpp plugin_loader.cpp pool.cpp
                                    processor.cpp)

if(ACCY_WITH_CPU)
  add_subdirectory(plugins)
endif()
