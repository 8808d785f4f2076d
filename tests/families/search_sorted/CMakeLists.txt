accy_add_test(search_sorted_test SOURCES search_sorted_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
