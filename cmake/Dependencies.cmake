# What accy is built from. The devices come first, since their advice covers the most.

# A line of a message that begins with a space is not wrapped, so it can be pasted.
set(apt "On Debian 12:\n  sudo apt-get install")
set(core_packages "libspdlog-dev libfmt-dev nlohmann-json3-dev libxxhash-dev libdlpack-dev \
libzstd-dev libcli11-dev")
set(cpu_packages "llvm-19-dev libclang-19-dev libpolly-19-dev zlib1g-dev libtbb-dev")

# accy_decide(option device found needs): makes a device's option ON or OFF, for this build alone.
function(accy_decide option device found needs)
  string(TOUPPER "${${option}}" wanted)
  if(wanted AND NOT found)
    if(NOT wanted STREQUAL "AUTO")
      set(leave_out "cmake -D${option}=OFF ...")
      if(SKBUILD)
        set(leave_out "pip install -C cmake.define.${option}=OFF ...")
      endif()
      message(FATAL_ERROR "accy's ${device} device needs ${needs}\n"
                          "To leave that device out:\n  ${leave_out}")
    endif()
    message(WARNING "accy will have no ${device} device, which needs ${needs}")
    set(wanted OFF)
  endif()
  if(wanted)
    set(${option} ON PARENT_SCOPE)
  else()
    message(STATUS "accy is built without the ${device} device")
    set(${option} OFF PARENT_SCOPE)
  endif()
endfunction()

find_package(Threads REQUIRED)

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
            "the static libraries of LLVM 19 and Clang 19 (set LLVM_DIR), and oneTBB. \
${apt} ${cpu_packages} ${core_packages}")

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
            "cuda.h and nvrtc.h of CUDA 12 or 13 (set ACCY_CUDA_ROOT or CUDA_HOME).")
if(ACCY_BUILD_TESTS AND NOT ACCY_WITH_CUDA)
  message(FATAL_ERROR "ACCY_BUILD_TESTS needs the cuda device, for gpusim.")
endif()

# The library links zstd in and uses only the headers of the rest, so it needs none at run time.
find_package(fmt 9 QUIET)
find_package(spdlog QUIET)
find_package(nlohmann_json 3.11 QUIET)
find_path(ACCY_XXHASH_INCLUDE_DIR xxhash.h)
find_path(ACCY_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
find_path(ACCY_ZSTD_INCLUDE_DIR zstd.h)
find_library(ACCY_ZSTD_LIBRARY NAMES libzstd.a zstd)
foreach(found fmt_FOUND spdlog_FOUND nlohmann_json_FOUND ACCY_XXHASH_INCLUDE_DIR
              ACCY_DLPACK_INCLUDE_DIR ACCY_ZSTD_INCLUDE_DIR ACCY_ZSTD_LIBRARY)
  if(NOT ${found})
    message(FATAL_ERROR "accy needs fmt 9, spdlog, nlohmann/json 3.11, xxHash, DLPack and zstd, "
                        "but ${found} is false. ${apt} ${core_packages}")
  endif()
endforeach()

# A parent project's own fmt need not be the one that this spdlog was made for.
get_target_property(fmt_is_installed fmt::fmt IMPORTED)
if(fmt_is_installed)
  target_include_directories(accy_settings SYSTEM INTERFACE
                             $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
endif()
