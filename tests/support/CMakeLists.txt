accy_add_test(support_test SOURCES file_test.cpp values_test.cpp LIBRARIES accy_harness
              LABELS sanitize)
