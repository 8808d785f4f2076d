file(GLOB sources CONFIGURE_DEPENDS tests/*.cpp)
add_executable(accy_gpu_tests ${sources})
target_link_libraries(accy_gpu_tests PRIVATE accy_core accy_cuda_headers)
set_target_properties(accy_gpu_tests PROPERTIES OUTPUT_NAME gpu-tests)

if(TARGET gpusim)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tests/tools/gpu-kit" tests)
endif()
