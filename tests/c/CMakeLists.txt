# An application cannot load an instrumented library unless it is instrumented too.
if(ACCY_SANITIZE OR NOT ACCY_WITH_CPU)
  return()
endif()

add_executable(c_test c_test.c)
target_link_libraries(c_test PRIVATE accy::accy_c Threads::Threads)
# Padding is an error because a later field could lie there: see runtime/api/c/structs.hpp.
target_compile_options(c_test PRIVATE -std=c99 -pedantic-errors -Wall -Wextra -Wshadow
                                      -Wstrict-prototypes -Werror=padded)
set_target_properties(c_test PROPERTIES UNITY_BUILD OFF)
add_dependencies(c_test gpusim)
foreach(device cpu cuda)
  add_test(NAME c_test.${device} COMMAND c_test ${device})
  set_tests_properties(c_test.${device} PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT 3600)
endforeach()

accy_add_pytest(c_ctypes test_ctypes.py)
