accy_add_test(sort_test
  SOURCES calls.cpp catalog_test.cpp contract_test.cpp cpu_variants_test.cpp cpu_work_test.cpp
          kernels_test.cpp
  LIBRARIES accy_harness
  DEVICES cpu cuda)
accy_add_test(topk_test SOURCES topk_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
