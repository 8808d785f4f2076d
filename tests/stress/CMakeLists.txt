# ACCY_TEST_FULL=1 runs these at full length.
accy_add_test(crowd_test SOURCES crowd_test.cpp LIBRARIES accy_harness LABELS stress)
accy_add_test(endurance_test SOURCES endurance_test.cpp LIBRARIES accy_harness accy_cuda_headers
              DEVICES cpu cuda LABELS stress)
accy_add_test(out_of_memory_test SOURCES out_of_memory_test.cpp LIBRARIES accy_harness
              DEVICES cpu cuda LABELS stress)

# ThreadSanitizer cannot share a program with the other sanitizers, so this one has its own copy of
# every layer.
add_library(races_main OBJECT EXCLUDE_FROM_ALL races_test.cpp sample_call.cpp)
target_include_directories(races_main PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
if(NOT ACCY_SANITIZE)
  return()
endif()

set(parts races_main)
get_property(layers GLOBAL PROPERTY ACCY_LAYERS)
foreach(layer ${layers})
  get_target_property(folder ${layer} SOURCE_DIR)
  get_target_property(sources ${layer} SOURCES)
  list(TRANSFORM sources PREPEND "${folder}/" REGEX "^[^/]")
  add_library(races_${layer} OBJECT ${sources})
  target_compile_definitions(races_${layer} PRIVATE $<TARGET_PROPERTY:${layer},COMPILE_DEFINITIONS>)
  target_include_directories(races_${layer} PRIVATE $<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>)
  list(APPEND parts races_${layer})
endforeach()
# Which generates the source that embeds the kernels.
add_dependencies(races_accy_registry accy_registry)

add_executable(races_test)
target_link_libraries(races_test PRIVATE ${parts} Threads::Threads ${CMAKE_DL_LIBS}
                                         "${ACCY_ZSTD_LIBRARY}")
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
