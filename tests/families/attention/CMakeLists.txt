accy_add_test(attention_test SOURCES attention_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
