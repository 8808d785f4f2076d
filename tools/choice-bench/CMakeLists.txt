add_executable(accy_choice_bench costs.cpp main.cpp measure.cpp problems.cpp scores.cpp)
target_link_libraries(accy_choice_bench PRIVATE accy_core)
# Only kernels are timed, so optimising this would just cost build time.
target_compile_options(accy_choice_bench PRIVATE -O0)
