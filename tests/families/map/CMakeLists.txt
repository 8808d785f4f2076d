accy_add_test(map_test SOURCES map_test.cpp rows_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
