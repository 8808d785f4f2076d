add_library(jit_cuda_own_process OBJECT own_process.cpp)
target_link_libraries(jit_cuda_own_process PUBLIC accy_harness)
target_compile_options(jit_cuda_own_process PRIVATE -O0)

# Not linked to a driver, so that it can also run without one.
accy_add_test(jit_cuda_compiler_test SOURCES compiler_test.cpp locate_test.cpp
              LIBRARIES jit_cuda_own_process)
target_compile_definitions(jit_cuda_compiler_test PRIVATE ACCY_TEST_NVRTC="${ACCY_NVRTC_LIBRARY}")

accy_add_test(jit_cuda_backend_test
              SOURCES backend_test.cpp capture_test.cpp context_test.cpp fixture.cpp process_test.cpp
                      refusals_test.cpp unloading_test.cpp warm_test.cpp
              LIBRARIES jit_cuda_own_process gpusim accy_cuda_headers)
