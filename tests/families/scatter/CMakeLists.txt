accy_add_test(scatter_test SOURCES scatter_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
