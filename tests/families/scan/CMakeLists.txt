accy_add_test(scan_test SOURCES scan_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
