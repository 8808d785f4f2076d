# The package where it is built, with NumPy as the reference.
add_test(NAME python COMMAND "${Python_EXECUTABLE}" -m pytest --quiet -k "not torch"
         --ignore "${CMAKE_CURRENT_SOURCE_DIR}/test_torch.py" "${CMAKE_CURRENT_SOURCE_DIR}")

# With the Python in which `tools/dev.sh test` has put PyTorch, if it could; else with the same one.
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_folder)
add_test(NAME python_torch COMMAND env python3 -m pytest --quiet -k torch
         "${CMAKE_CURRENT_SOURCE_DIR}/test_torch.py" "${CMAKE_CURRENT_SOURCE_DIR}/test_package.py")
set_tests_properties(python_torch PROPERTIES SKIP_REGULAR_EXPRESSION "could not import 'torch'"
  ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${PROJECT_BINARY_DIR}/torch/bin:${python_folder}")

set(environment
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python" "PYTHONDONTWRITEBYTECODE=1"
    "ACCY_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache" "ACCY_TEST_GPUSIM=${PROJECT_BINARY_DIR}/gpusim")
set_tests_properties(python python_torch PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 3600)
