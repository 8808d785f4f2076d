accy_add_test(compact_test SOURCES compact_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
