find_package(GTest REQUIRED)
find_package(Threads REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

# GoogleTest's headers take longer to parse than most tests do to compile.
file(CONFIGURE OUTPUT no_tests.cpp CONTENT "")
add_executable(test_headers "${CMAKE_CURRENT_BINARY_DIR}/no_tests.cpp")
target_link_libraries(test_headers PRIVATE GTest::gmock GTest::gtest_main)
target_compile_options(test_headers PRIVATE -O0)
target_precompile_headers(test_headers PRIVATE <algorithm> <filesystem> <fmt/core.h> <gmock/gmock.h>
                          <span> <thread>)
set_target_properties(test_headers PROPERTIES UNITY_BUILD OFF)

# CUDA is gpusim, and the tests share their compiled kernels.
cmake_path(GET ACCY_NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
set(test_environment "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/gpusim:${nvrtc_folder}"
                     "ACCY_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")

# accy_add_test(name SOURCES file... [LIBRARIES target...] [DEVICES cpu cuda] [LABELS label...])
# One GoogleTest program. With DEVICES it runs once on each, CUDA being gpusim.
function(accy_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEVICES;LABELS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  # Test bodies run once, so optimising them only costs build time.
  target_compile_options(${name} PRIVATE -O0)
  if(accy_harness IN_LIST arg_LIBRARIES)
    target_precompile_headers(${name} REUSE_FROM test_headers)
  endif()
  if(TARGET gpusim AND NOT CMAKE_CROSSCOMPILING)
    add_dependencies(${name} gpusim)
  endif()
  set(runs ${name})
  if(arg_DEVICES)
    list(TRANSFORM arg_DEVICES PREPEND "${name}." OUTPUT_VARIABLE runs)
  endif()
  foreach(run device IN ZIP_LISTS runs arg_DEVICES)
    add_test(NAME ${run} COMMAND ${name})
    set(environment ${test_environment} "ACCY_TEST_DEVICE=${device}")
    set_tests_properties(${run} PROPERTIES ENVIRONMENT "${environment}" LABELS "${arg_LABELS}"
                                           TIMEOUT 3600)
  endforeach()
endfunction()

# accy_add_pytest(name file [argument...]): with the Python of tools/dev.sh, and skipped if none has pytest.
function(accy_add_pytest name file)
  add_test(NAME ${name} COMMAND env python3 -m pytest --quiet "${CMAKE_CURRENT_SOURCE_DIR}/${file}"
                                ${ARGN})
  set(environment "PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/build/venv/bin"
                  "PYTHONDONTWRITEBYTECODE=set:1" "CXX=set:${CMAKE_CXX_COMPILER}"
                  "ACCY_TEST_BUILD=set:${PROJECT_BINARY_DIR}")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT 3600
                                          ENVIRONMENT_MODIFICATION "${environment}"
                                          SKIP_REGULAR_EXPRESSION "No module named '?(pytest|numpy)")
endfunction()

file(GLOB families CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     families/*/CMakeLists.txt)
list(TRANSFORM families REPLACE "/CMakeLists.txt$" "")
foreach(suite gpusim docs examples harness support cache jit runtime ${families} tools fuzz
              stress guest package c releases arm)
  add_subdirectory(${suite})
endforeach()
