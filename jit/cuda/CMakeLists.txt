if(NOT ACCY_WITH_CUDA)
  accy_add_layer(accy_jit_cuda SOURCES left_out.cpp)
  return()
endif()

accy_add_layer(accy_jit_cuda
               SOURCES backend.cpp compiler.cpp context.cpp driver.cpp locate.cpp module.cpp
                       nvrtc.cpp properties.cpp queue.cpp refusals.cpp transient.cpp
               LIBRARIES accy_cuda_headers)
# A wheel is built in a temporary folder, whose name anybody could take later.
if(ACCY_NVRTC_LIBRARY AND NOT SKBUILD)
  cmake_path(GET ACCY_NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
  target_compile_definitions(accy_jit_cuda PRIVATE ACCY_BUILD_NVRTC_FOLDER="${nvrtc_folder}")
endif()
