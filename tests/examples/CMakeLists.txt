# gpusim stands in for the toolkit's driver library. As flags, it leaves no path in the program,
# which so finds a real driver where there is one.
if(NOT TARGET CUDA::cuda_driver)
  add_library(CUDA::cuda_driver INTERFACE IMPORTED GLOBAL)
  target_link_libraries(CUDA::cuda_driver INTERFACE accy_cuda_headers
                                                    "-L${PROJECT_BINARY_DIR}/gpusim" -lcuda)
  add_dependencies(CUDA::cuda_driver gpusim)
endif()

# Each checks its own result against plain loops.
foreach(example nearest_neighbours mlp_sampling column_store cuda_graph)
  add_test(NAME example_${example} COMMAND accy_${example})
  set_tests_properties(example_${example} PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT 3600)
endforeach()
