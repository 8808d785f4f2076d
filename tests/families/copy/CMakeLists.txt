accy_add_test(copy_test SOURCES copy_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
