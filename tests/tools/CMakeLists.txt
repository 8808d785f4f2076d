# The command as a user runs it, with NumPy as the reference. tools/dev.sh puts pytest and NumPy in
# build/venv. With no Python that has them, these tests are reported as skipped.
set(environment
    "PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/build/venv/bin" "PYTHONDONTWRITEBYTECODE=set:1"
    "ACCY_TEST_COMMAND=set:$<TARGET_FILE:accy_cli>" "ACCY_TEST_GPUSIM=set:${PROJECT_BINARY_DIR}/gpusim"
    "ACCY_TEST_NVRTC=set:${ACCY_NVRTC_LIBRARY}")
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  cmake_path(GET file STEM name)
  string(REPLACE test_ tools_ name ${name})
  add_test(NAME ${name} COMMAND env python3 -m pytest --quiet "${file}")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}" TIMEOUT 3600
                                          SKIP_REGULAR_EXPRESSION "No module named '?(pytest|numpy)")
endforeach()
