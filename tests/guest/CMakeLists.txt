# It stands in for parts of the C library, as the sanitizers do too.
if(ACCY_SANITIZE OR NOT ACCY_WITH_CPU)
  return()
endif()

add_library(guest_plugin MODULE plugin.cpp)
target_link_libraries(guest_plugin PRIVATE accy::accy)
target_compile_options(guest_plugin PRIVATE -O0)

accy_add_test(guest_test SOURCES files_test.cpp host.cpp stack_test.cpp threads_test.cpp
              LIBRARIES accy_harness)
add_dependencies(guest_test guest_plugin)
target_compile_definitions(guest_test PRIVATE "PLUGIN=\"$<TARGET_FILE:guest_plugin>\"")
