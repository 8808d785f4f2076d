# On a scripted device, or none.
accy_add_test(runtime_test
  SOURCES background_compile_test.cpp background_test.cpp checking_test.cpp deployment_test.cpp
          dispatch_test.cpp guest_test.cpp host_test.cpp
          nearest_test.cpp overlap_test.cpp scripted.cpp selection_test.cpp settings_test.cpp
          table_test.cpp tensor_test.cpp tuner_test.cpp
  LIBRARIES accy_harness LABELS sanitize)
target_include_directories(runtime_test SYSTEM PRIVATE "${ACCY_DLPACK_INCLUDE_DIR}")

# Through the public API, on the real back ends.
accy_add_test(api_test SOURCES api_test.cpp LIBRARIES accy_harness DEVICES cpu cuda LABELS sanitize)
accy_add_test(tuning_test SOURCES tuning_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)

# It replaces malloc, which the sanitizers do too.
accy_add_test(allocation_test SOURCES allocation_test.cpp LIBRARIES accy_harness DEVICES cpu cuda)
