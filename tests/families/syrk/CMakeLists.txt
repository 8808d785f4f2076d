accy_add_test(syrk_test SOURCES cpu_test.cpp syrk_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
