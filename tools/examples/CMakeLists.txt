# This folder also builds by itself, against an installed accy.
cmake_minimum_required(VERSION 3.25)
project(accy_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(accy REQUIRED)
  find_package(CUDAToolkit)
endif()

foreach(example demo nearest_neighbours mlp_sampling column_store)
  add_executable(accy_${example} ${example}.cpp)
  target_link_libraries(accy_${example} PRIVATE accy::accy)
endforeach()

# This one calls CUDA itself.
if(TARGET CUDA::cuda_driver)
  add_executable(accy_cuda_graph cuda_graph.cpp)
  target_link_libraries(accy_cuda_graph PRIVATE accy::accy CUDA::cuda_driver)
endif()
