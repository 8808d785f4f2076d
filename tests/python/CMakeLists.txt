# The package where it is built, with NumPy as the reference. Without PyTorch, its tests are skipped.
add_test(NAME python COMMAND "${Python_EXECUTABLE}" -m pytest --quiet "${CMAKE_CURRENT_SOURCE_DIR}")
set(environment
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python" "PYTHONDONTWRITEBYTECODE=1"
    "ACCY_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache" "ACCY_TEST_GPUSIM=${PROJECT_BINARY_DIR}/gpusim")
set_tests_properties(python PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 3600)
