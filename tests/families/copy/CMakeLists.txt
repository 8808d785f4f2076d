accy_add_test(copy_test SOURCES copy_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
accy_add_test(copy_architectures_test SOURCES architectures_test.cpp LIBRARIES accy_harness)
