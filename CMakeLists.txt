cmake_minimum_required(VERSION 3.25)
project(accy VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "JIT-compiled matmul, sort, scan and einsum for NVIDIA GPUs and the CPU")

set(ACCY_WITH_CPU AUTO CACHE STRING "The cpu device (LLVM and Clang 19, oneTBB): AUTO, ON or OFF")
set(ACCY_WITH_CUDA AUTO CACHE STRING "The cuda device (CUDA's headers): AUTO, ON or OFF")
option(ACCY_BUILD_TOOLS "Build the accy command" ${PROJECT_IS_TOP_LEVEL})
option(ACCY_BUILD_PYTHON "Build the Python package (nanobind, NumPy)" OFF)
option(ACCY_BUILD_TESTS "Build the tests, gpusim, the examples and the benchmarks" OFF)
option(ACCY_INSTALL "Add accy's install rules" ${PROJECT_IS_TOP_LEVEL})
option(ACCY_WARNINGS_AS_ERRORS "Make compiler warnings errors" OFF)
option(ACCY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(GNUInstallDirs)
include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

# Each layer adds its objects to the library with accy_add_layer.
foreach(layer support cache jit runtime families)
  add_subdirectory(${layer})
endforeach()
get_property(layers GLOBAL PROPERTY ACCY_LAYERS)

add_library(accy SHARED)
add_library(accy::accy ALIAS accy)
target_link_libraries(accy PRIVATE ${layers})
target_compile_features(accy PUBLIC cxx_std_20)
target_include_directories(accy PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                       "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
# Threads hold plans until they end, so the code must stay mapped after a dlclose.
target_link_options(accy PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/accy.map"
                                 "LINKER:-z,nodelete")
# The soname rises whenever a public struct changes, which tests/package/test_abi.py checks.
set_target_properties(accy PROPERTIES SOVERSION 1
                                      LINK_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/accy.map")

add_subdirectory(runtime/api/c)

# The same objects with their internals in reach, for the command line and the tests.
add_library(accy_core STATIC EXCLUDE_FROM_ALL)
target_link_libraries(accy_core PRIVATE ${layers} PUBLIC accy_settings)

get_property(plugins GLOBAL PROPERTY ACCY_PLUGINS)
if(plugins)
  add_dependencies(accy ${plugins})
  add_dependencies(accy_core ${plugins})
endif()

if(ACCY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
add_subdirectory(tools)
if(ACCY_INSTALL)
  include(cmake/Install.cmake)
endif()
