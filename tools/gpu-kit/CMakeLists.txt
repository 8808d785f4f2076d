add_executable(accy_gpu_bench bench/bench.cpp bench/data.cpp bench/main.cpp bench/peers.cpp
                              bench/problems.cpp bench/saturate.cpp)
target_link_libraries(accy_gpu_bench PRIVATE accy_core accy_cuda_headers)
set_target_properties(accy_gpu_bench PROPERTIES OUTPUT_NAME gpu-bench)

if(TARGET gpusim)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tests/tools/gpu-kit" tests)
endif()
