# ACCY_TEST_FULL=1 runs these at full length.
accy_add_test(crowd_test SOURCES crowd_test.cpp LIBRARIES accy_harness LABELS stress)
accy_add_test(endurance_test SOURCES endurance_test.cpp LIBRARIES accy_harness accy_cuda_headers
              DEVICES cpu cuda LABELS stress)
accy_add_test(out_of_memory_test SOURCES out_of_memory_test.cpp LIBRARIES accy_harness
              DEVICES cpu cuda LABELS stress)

# ThreadSanitizer cannot share a program with the other sanitizers, so this one has its own copy of
# the layers that it needs.
add_library(races_main OBJECT EXCLUDE_FROM_ALL races_test.cpp)
target_include_directories(races_main PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
if(NOT ACCY_SANITIZE)
  return()
endif()

set(parts races_main)
foreach(layer support cache jit jit_cpu jit_cuda runtime common copy scan)
  get_target_property(folder accy_${layer} SOURCE_DIR)
  get_target_property(sources accy_${layer} SOURCES)
  list(TRANSFORM sources PREPEND "${folder}/" REGEX "^[^/]")
  add_library(races_${layer} OBJECT ${sources})
  target_compile_definitions(races_${layer} PRIVATE $<TARGET_PROPERTY:accy_${layer},COMPILE_DEFINITIONS>)
  target_include_directories(races_${layer} PRIVATE $<TARGET_PROPERTY:accy_${layer},INCLUDE_DIRECTORIES>)
  list(APPEND parts races_${layer})
endforeach()

set(embedded "${PROJECT_BINARY_DIR}/families/embedded.cpp")
set_source_files_properties("${embedded}" PROPERTIES GENERATED ON)
add_executable(races_test "${embedded}")
add_dependencies(races_test accy_registry)
target_include_directories(races_test PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(races_test PRIVATE ${parts} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(races_test PRIVATE -fsanitize=thread)
foreach(part ${parts})
  target_compile_options(${part} PRIVATE -fsanitize=thread)
endforeach()

cmake_path(GET ACCY_NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
foreach(device cpu cuda)
  add_test(NAME races_test.${device} COMMAND races_test ${device})
  set_tests_properties(races_test.${device} PROPERTIES LABELS "sanitize;stress" TIMEOUT 3600
                       ENVIRONMENT "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/gpusim:${nvrtc_folder}")
endforeach()
