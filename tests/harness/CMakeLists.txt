add_library(accy_harness STATIC harness.cpp instruction_sets.cpp)
target_link_libraries(accy_harness PUBLIC accy_core GTest::gmock)
target_compile_options(accy_harness PRIVATE -O0)
