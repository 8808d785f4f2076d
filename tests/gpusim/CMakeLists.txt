# The stand-in driver. Every CUDA test waits on it, so it is always optimised and never sanitized.
if(ACCY_PLAIN_BUILD)
  file(CREATE_LINK "${ACCY_PLAIN_BUILD}/gpusim" "${PROJECT_BINARY_DIR}/gpusim" SYMBOLIC)
  add_library(gpusim SHARED IMPORTED GLOBAL)
  set_target_properties(gpusim PROPERTIES IMPORTED_LOCATION "${ACCY_PLAIN_BUILD}/gpusim/libcuda.so.1")
  return()
endif()

add_library(gpusim_settings INTERFACE)
target_include_directories(gpusim_settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(gpusim_settings INTERFACE accy_cuda_headers)
target_compile_options(gpusim_settings INTERFACE -O2 -ffp-contract=off -fno-math-errno
                       -fno-trapping-math $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(gpusim_settings INTERFACE -march=x86-64-v3)
endif()

add_library(gpusim_machine OBJECT
  ptx/parser.cpp
  machine/access.cpp machine/counters.cpp machine/decoder.cpp machine/grid.cpp machine/linker.cpp
  machine/memory.cpp machine/pending.cpp machine/warp.cpp
  checks/global.cpp checks/ordering.cpp checks/registers.cpp checks/shared.cpp)
add_library(gpusim_instructions OBJECT
  instructions/async.cpp instructions/bulk.cpp instructions/collective.cpp instructions/control.cpp
  instructions/float.cpp instructions/integer.cpp instructions/matrix.cpp instructions/memory.cpp
  instructions/move.cpp)
add_library(gpusim SHARED
  driver/allocation.cpp driver/capture.cpp driver/copies.cpp driver/devices.cpp driver/entry.cpp
  driver/launch.cpp driver/modules.cpp driver/mutants.cpp driver/options.cpp
  driver/streams.cpp driver/tensor_maps.cpp)
foreach(part gpusim_machine gpusim_instructions gpusim)
  target_link_libraries(${part} PRIVATE gpusim_settings)
endforeach()
target_link_libraries(gpusim PRIVATE gpusim_machine gpusim_instructions Threads::Threads
                                     ${CMAKE_DL_LIBS})
target_link_options(gpusim PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                                   "LINKER:-Bsymbolic,-z,nodelete,--no-undefined")
set_target_properties(gpusim PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/gpusim")

if(ACCY_NVRTC_LIBRARY)
  accy_add_test(gpusim_test
    SOURCES tests/checks_test.cpp tests/counters_test.cpp tests/driver_test.cpp tests/harness.cpp
            tests/instructions_test.cpp tests/kernels_test.cpp tests/mutants_test.cpp
            tests/tensor_test.cpp
    LIBRARIES gpusim accy_cuda_headers "${ACCY_NVRTC_LIBRARY}")
endif()

# CUB is compiled by nvcc from the toolkit's headers. The calibration script builds it the same way.
find_program(ACCY_NVCC nvcc HINTS "${ACCY_CUDA_INCLUDE_DIR}/../bin" NO_DEFAULT_PATH)
find_path(ACCY_CUB_INCLUDE_DIR cub/cub.cuh HINTS "${ACCY_CUDA_INCLUDE_DIR}" PATH_SUFFIXES cccl
          NO_DEFAULT_PATH)
if(ACCY_NVCC AND ACCY_CUB_INCLUDE_DIR)
  set(calibration "${CMAKE_CURRENT_SOURCE_DIR}/calibration")
  set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gpusim_cub")
  add_custom_command(OUTPUT "${program}"
    COMMAND "${calibration}/compile.sh" "${ACCY_NVCC}" cub 80 "$<TARGET_FILE_DIR:gpusim>" "${program}"
    DEPENDS calibration/calibration.cuh calibration/compile.sh calibration/cub.cu
            calibration/runtime_shim.cpp gpusim.hpp)
  add_custom_target(gpusim_cub_program ALL DEPENDS "${program}")
  add_dependencies(gpusim_cub_program gpusim)
  add_test(NAME gpusim_cub COMMAND "${program}")
  set_tests_properties(gpusim_cub PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/gpusim")
else()
  add_test(NAME gpusim_cub COMMAND "${CMAKE_COMMAND}" -E echo "skipped: no nvcc with CUB")
  set_tests_properties(gpusim_cub PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endif()
