accy_add_test(cache_store_test SOURCES stale_test.cpp stamp_test.cpp store_test.cpp
              LIBRARIES accy_harness LABELS sanitize)
accy_add_test(cache_processes_test SOURCES processes_test.cpp
              LIBRARIES accy_harness DEVICES cpu cuda)
