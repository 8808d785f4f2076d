add_executable(accy_gpu_bench
  main.cpp bench/bench.cpp bench/candidates.cpp bench/data.cpp bench/measurements.cpp bench/peers.cpp
  bench/problems.cpp bench/spread.cpp tests/graphs.cpp tests/saturate.cpp tests/selftests.cpp
  tests/tally.cpp)
target_link_libraries(accy_gpu_bench PRIVATE accy_commands accy_cuda_headers)
set_target_properties(accy_gpu_bench PROPERTIES OUTPUT_NAME gpu-bench)

if(TARGET gpusim)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tests/tools/gpu-kit" tests)
endif()
