accy_add_test(scan_test SOURCES scan_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
accy_add_test(scan_cpu_test SOURCES cpu_test.cpp LIBRARIES accy_harness)
