accy_add_test(quantized_test SOURCES tensors_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
target_compile_definitions(quantized_test PRIVATE "ACCY_TEST_VENV=\"${PROJECT_SOURCE_DIR}/build/venv\"")
