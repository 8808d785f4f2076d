# An application cannot load an instrumented library unless it is instrumented too.
if(ACCY_SANITIZE OR NOT ACCY_WITH_CPU)
  return()
endif()

set(environment "PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/build/venv/bin"
                "PYTHONDONTWRITEBYTECODE=set:1" "CXX=set:${CMAKE_CXX_COMPILER}"
                "ACCY_TEST_BUILD=set:${PROJECT_BINARY_DIR}")
add_test(NAME docs COMMAND env python3 -m pytest --quiet "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(docs PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT 3600
                                     ENVIRONMENT_MODIFICATION "${environment}"
                                     SKIP_REGULAR_EXPRESSION "No module named '?(pytest|numpy)")
