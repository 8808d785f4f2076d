accy_add_layer(accy_support SOURCES control_groups.cpp file.cpp fork.cpp log.cpp text.cpp
                                    thread_owned.cpp values.cpp)
target_include_directories(accy_support SYSTEM PRIVATE
                           $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(accy_support PRIVATE FMT_HEADER_ONLY SPDLOG_FMT_EXTERNAL)
