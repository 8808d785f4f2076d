if(NOT ACCY_WITH_CPU)
  return()
endif()

find_package(TBB REQUIRED CONFIG COMPONENTS tbb)
accy_add_test(jit_cpu_test
  SOURCES compiler_test.cpp loading_test.cpp machine_test.cpp memory_test.cpp threads_test.cpp
  LIBRARIES accy_harness TBB::tbb LABELS sanitize)
target_compile_definitions(jit_cpu_test PRIVATE $<$<BOOL:${ACCY_SANITIZE}>:ACCY_SANITIZE>)
