accy_add_test(einsum_test SOURCES numpy_test.cpp results_test.cpp LIBRARIES accy_harness
              DEVICES cpu cuda)
target_compile_definitions(einsum_test PRIVATE
  "ACCY_TEST_VENV=\"${PROJECT_SOURCE_DIR}/build/venv\""
  "ACCY_TEST_NUMPY_CASES=\"${CMAKE_CURRENT_SOURCE_DIR}/numpy_cases.py\"")
accy_add_test(einsum_planning_test SOURCES planning_test.cpp LIBRARIES accy_harness)
