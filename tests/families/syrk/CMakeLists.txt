accy_add_test(syrk_test SOURCES syrk_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
