option(ACCY_BUILD_BENCH "Build accy_bench, which needs OpenBLAS and Highway" OFF)
if(NOT ACCY_BUILD_BENCH)
  return()
endif()

find_package(CLI11 REQUIRED CONFIG)
find_package(OpenBLAS REQUIRED CONFIG)
find_package(hwy REQUIRED CONFIG)
find_package(TBB REQUIRED CONFIG COMPONENTS tbb)

add_executable(accy_bench dispatch.cpp main.cpp matmul.cpp measure.cpp report.cpp scan.cpp sort.cpp)
target_include_directories(accy_bench PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(accy_bench SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(accy_bench PRIVATE accy::accy CLI11::CLI11 fmt::fmt TBB::tbb hwy::hwy_contrib
                                         ${OpenBLAS_LIBRARIES})
target_compile_definitions(accy_bench PRIVATE "ACCY_BENCH_VERSION=\"${PROJECT_VERSION}\""
                                              "ACCY_BENCH_HIGHWAY_VERSION=\"${hwy_VERSION}\"")
# accy's kernels are made for this machine, so the peers that are compiled here are too.
target_compile_options(accy_bench PRIVATE -O3 -march=native)
