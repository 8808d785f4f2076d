accy_add_test(reduce_test SOURCES reduce_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
