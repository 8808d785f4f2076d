accy_add_layer(accy_jit_cuda
               SOURCES backend.cpp compiler.cpp context.cpp cublas.cpp driver.cpp inventory.cpp
                       locate.cpp module.cpp nvrtc.cpp product.cpp properties.cpp queue.cpp
               LIBRARIES accy_cuda_headers)
if(ACCY_NVRTC_LIBRARY)
  cmake_path(GET ACCY_NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
  target_compile_definitions(accy_jit_cuda PRIVATE ACCY_BUILD_NVRTC_FOLDER="${nvrtc_folder}")
endif()
