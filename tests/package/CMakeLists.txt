# This file stands in for the CUDA back end in the archive, as in a build with no CUDA headers.
accy_add_test(without_cuda_test
  SOURCES without_cuda_test.cpp "${PROJECT_SOURCE_DIR}/jit/cuda/left_out.cpp" LIBRARIES accy_harness)

# An application cannot load an instrumented library unless it is instrumented too.
if(ACCY_SANITIZE OR NOT ACCY_WITH_CPU)
  return()
endif()

accy_add_test(package_test SOURCES package_test.cpp LIBRARIES accy_harness LABELS package)
add_dependencies(package_test accy accy_c accy_cli)
target_compile_definitions(package_test PRIVATE
  "CMAKE=\"${CMAKE_COMMAND}\"" "GENERATOR=\"${CMAKE_GENERATOR}\"" "CXX=\"${CMAKE_CXX_COMPILER}\""
  "CC=\"${CMAKE_C_COMPILER}\"" "NM=\"${CMAKE_NM}\"" "READELF=\"${CMAKE_READELF}\""
  "BUILD_FOLDER=\"${PROJECT_BINARY_DIR}\"" "CONSUMER_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/consumer\""
  "BINDIR=\"${CMAKE_INSTALL_BINDIR}\"" "LIBDIR=\"${CMAKE_INSTALL_LIBDIR}\"")

accy_add_pytest(package_abi test_abi.py)
