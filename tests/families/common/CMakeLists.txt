accy_add_test(common_test SOURCES expression_test.cpp LIBRARIES accy_harness)
accy_add_test(cuda_model_test SOURCES cuda_model_test.cpp LIBRARIES accy_harness)
accy_add_test(common_kernels_test SOURCES kernels_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
accy_add_test(portability_test SOURCES portability_test.cpp LIBRARIES accy_harness)
