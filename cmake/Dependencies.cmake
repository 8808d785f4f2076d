# What the library itself is built from. All of it is header-only, so libaccy needs none at run time.
find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_path(ACCY_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(ACCY_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

# A parent project's own fmt need not be the one that this spdlog was made for.
get_target_property(fmt_is_installed fmt::fmt IMPORTED)
if(fmt_is_installed)
  target_include_directories(accy_settings SYSTEM INTERFACE
                             $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
endif()

# accy_decide(option device found needs): makes a device's option ON or OFF, for this build alone.
function(accy_decide option device found needs)
  string(TOUPPER "${${option}}" wanted)
  if(wanted AND NOT found)
    if(NOT wanted STREQUAL "AUTO")
      message(FATAL_ERROR "${option} is ${wanted}, but the ${device} device needs ${needs}.")
    endif()
    message(WARNING "accy will have no ${device} device, which needs ${needs}.")
    set(wanted OFF)
  endif()
  if(wanted)
    set(${option} ON PARENT_SCOPE)
  else()
    message(STATUS "accy is built without the ${device} device")
    set(${option} OFF PARENT_SCOPE)
  endif()
endfunction()

set(cpu_found OFF)
if(ACCY_WITH_CPU)
  find_package(LLVM 19.1 QUIET CONFIG HINTS /usr/lib/llvm-19)
  find_package(TBB 2021 QUIET CONFIG COMPONENTS tbb)
  if(LLVM_FOUND AND TBB_FOUND)
    find_library(ACCY_CLANG_Basic libclangBasic.a HINTS ${LLVM_LIBRARY_DIRS} NO_DEFAULT_PATH)
    set(cpu_found "${ACCY_CLANG_Basic}")
  endif()
endif()
accy_decide(ACCY_WITH_CPU cpu "${cpu_found}"
            "the static libraries of LLVM 19 and Clang 19 (set LLVM_DIR), and oneTBB")

# A CUDA Toolkit, or the same folders from NVIDIA's wheels. Only headers are used to build.
set(cuda_found OFF)
if(ACCY_WITH_CUDA)
  set(cuda_roots ${ACCY_CUDA_ROOT} $ENV{CUDA_HOME} /usr/local/cuda)
  find_path(ACCY_CUDA_INCLUDE_DIR nvrtc.h HINTS ${cuda_roots}
            PATH_SUFFIXES include nvidia/cu13/include)
  find_library(ACCY_NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12
               HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib)
  if(EXISTS "${ACCY_CUDA_INCLUDE_DIR}/cuda.h")
    set(cuda_found ON)
    add_library(accy_cuda_headers INTERFACE)
    target_include_directories(accy_cuda_headers SYSTEM INTERFACE "${ACCY_CUDA_INCLUDE_DIR}")
  endif()
endif()
accy_decide(ACCY_WITH_CUDA cuda "${cuda_found}"
            "cuda.h and nvrtc.h of CUDA 12 or 13 (set ACCY_CUDA_ROOT or CUDA_HOME)")
if(ACCY_BUILD_TESTS AND NOT ACCY_WITH_CUDA)
  message(FATAL_ERROR "ACCY_BUILD_TESTS needs the cuda device, for gpusim.")
endif()
