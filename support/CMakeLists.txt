accy_add_layer(accy_support SOURCES control_groups.cpp cores.cpp file.cpp interned.cpp loader.cpp
                                    log.cpp pending_file.cpp process.cpp signals.cpp stack.cpp text.cpp
                                    thread.cpp thread_owned.cpp values.cpp)
target_include_directories(accy_support SYSTEM PRIVATE
                           $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(accy_support PRIVATE FMT_HEADER_ONLY SPDLOG_FMT_EXTERNAL)
