accy_add_test(gather_test SOURCES gather_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
