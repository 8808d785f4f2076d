accy_add_test(segment_sum_test SOURCES segment_sum_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
