accy_add_test(topk_test SOURCES topk_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
