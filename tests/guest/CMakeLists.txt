# It stands in for parts of the C library, as the sanitizers do too.
if(ACCY_SANITIZE OR NOT ACCY_WITH_CPU)
  return()
endif()

add_library(guest_plugin MODULE plugin.cpp)
target_link_libraries(guest_plugin PRIVATE accy::accy)
target_compile_options(guest_plugin PRIVATE -O0)

accy_add_test(guest_test SOURCES files_test.cpp host.cpp log_test.cpp stack_test.cpp threads_test.cpp
              LIBRARIES accy_harness)
add_dependencies(guest_test guest_plugin)
target_compile_definitions(guest_test PRIVATE "PLUGIN=\"$<TARGET_FILE:guest_plugin>\"")

# GCC comes with its sanitizers. Some of their versions cannot start at randomised addresses.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_CROSSCOMPILING)
  foreach(sanitizer address thread)
    set(host guest_${sanitizer}_sanitizer)
    add_executable(${host} sanitized_host.cpp)
    target_link_libraries(${host} PRIVATE accy::accy Threads::Threads)
    target_compile_options(${host} PRIVATE -O0 -fsanitize=${sanitizer})
    target_link_options(${host} PRIVATE -fsanitize=${sanitizer})
    add_test(NAME ${host}
             COMMAND sh -c "setarch -R true || exit 77\nexec setarch -R \"$0\" ${sanitizer}"
                     $<TARGET_FILE:${host}>)
    set_tests_properties(${host} PROPERTIES SKIP_RETURN_CODE 77 FAIL_REGULAR_EXPRESSION "WARNING"
                         ENVIRONMENT "${test_environment};ASAN_OPTIONS=detect_leaks=0")
  endforeach()
endif()
