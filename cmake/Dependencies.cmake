# What the library itself is built from. All of it is header-only, so libaccy needs none at run time.
find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_path(ACCY_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(ACCY_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

# A CUDA Toolkit, or the same folders from NVIDIA's wheels. Only headers are used to build.
set(cuda_roots ${ACCY_CUDA_ROOT} $ENV{CUDA_HOME} /usr/local/cuda)
find_path(ACCY_CUDA_INCLUDE_DIR nvrtc.h HINTS ${cuda_roots} PATH_SUFFIXES include REQUIRED)
find_library(ACCY_NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12
             HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib)
add_library(accy_cuda_headers INTERFACE)
target_include_directories(accy_cuda_headers SYSTEM INTERFACE "${ACCY_CUDA_INCLUDE_DIR}")
