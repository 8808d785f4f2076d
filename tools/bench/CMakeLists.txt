find_package(CLI11 2.1 REQUIRED)
set(shared_sources peers/library.cpp peers/python.cpp)
set(definitions "ACCY_VERSION=\"${PROJECT_VERSION}\"" "ACCY_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

# The program, with the groups that need accy's internals. The GPU kit takes it as it is.
file(GLOB sources CONFIGURE_DEPENDS *.cpp cuda/*.cpp planning/*.cpp)
add_executable(accy_bench ${sources} ${shared_sources})
target_link_libraries(accy_bench PRIVATE accy_core accy_cuda_headers CLI11::CLI11)
target_compile_definitions(accy_bench PRIVATE ${definitions})
# The time is spent in the library and in kernels.
target_compile_options(accy_bench PRIVATE $<$<CONFIG:Release>:-O1>)
# Mostly CLI11's templates: slow to optimise, and run once.
accy_compile_apart(-O0 options.cpp)

option(ACCY_BUILD_BENCH "Build the benchmark's CPU groups, which need OpenBLAS's headers" OFF)
if(NOT ACCY_BUILD_BENCH)
  return()
endif()

find_package(OpenBLAS REQUIRED CONFIG)
find_package(TBB REQUIRED CONFIG COMPONENTS tbb)
file(GLOB groups CONFIGURE_DEPENDS cpu/*.cpp)
file(GLOB peers CONFIGURE_DEPENDS peers/*.cpp)
add_library(accy_bench_cpu MODULE ${groups} ${peers})
add_dependencies(accy_bench_cpu accy_cli)
target_include_directories(accy_bench_cpu PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(accy_bench_cpu SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(accy_bench_cpu PRIVATE accy::accy fmt::fmt TBB::tbb ${CMAKE_DL_LIBS})
target_compile_definitions(accy_bench_cpu PRIVATE ${definitions})
# accy's kernels are made for this machine, so the peers that are compiled here are too.
accy_compile_apart("-O3;-march=native" ${groups})

find_library(ACCY_XSMM xsmm)
find_library(ACCY_XSMM_NOBLAS xsmmnoblas)
if(ACCY_XSMM AND ACCY_XSMM_NOBLAS)
  target_link_libraries(accy_bench_cpu PRIVATE ${ACCY_XSMM} ${ACCY_XSMM_NOBLAS})
  target_compile_definitions(accy_bench_cpu PRIVATE ACCY_BENCH_HAS_XSMM)
endif()
