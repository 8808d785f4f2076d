accy_add_test(matmul_test SOURCES results_test.cpp kernels_test.cpp sums_test.cpp weights_test.cpp
              LIBRARIES accy_harness DEVICES cpu cuda)
accy_add_test(matmul_catalog_test SOURCES catalog_test.cpp LIBRARIES accy_harness)
accy_add_test(matmul_cuda_test SOURCES cuda_test.cpp cuda_weights_test.cpp hopper_test.cpp
              LIBRARIES accy_harness gpusim DEVICES cuda)
accy_add_test(syrk_test SOURCES syrk_cpu_test.cpp syrk_test.cpp LIBRARIES accy_harness
              DEVICES cpu cuda)
accy_add_test(complex_matmul_test SOURCES complex_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
accy_add_test(matmul_topk_test SOURCES topk_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
accy_add_test(matmul_any_size_test SOURCES any_size_test.cpp LIBRARIES accy_harness
              DEVICES cpu cuda)
