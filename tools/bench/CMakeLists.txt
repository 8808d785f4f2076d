option(ACCY_BUILD_BENCH "Build accy_bench, which needs OpenBLAS's headers" OFF)
if(NOT ACCY_BUILD_BENCH)
  return()
endif()

find_package(CLI11 REQUIRED CONFIG)
find_package(OpenBLAS REQUIRED CONFIG)
find_package(TBB REQUIRED CONFIG COMPONENTS tbb)

# Peers are opened at run time, so that one program can be compared with any of their versions.
file(GLOB sources CONFIGURE_DEPENDS *.cpp frame/*.cpp peers/*.cpp)
add_executable(accy_bench ${sources})
target_include_directories(accy_bench PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(accy_bench SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(accy_bench PRIVATE accy::accy CLI11::CLI11 fmt::fmt TBB::tbb
                                         nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(accy_bench PRIVATE "ACCY_BENCH_VERSION=\"${PROJECT_VERSION}\"")

# libxsmm comes only as a static library.
find_library(ACCY_XSMM xsmm)
find_library(ACCY_XSMM_NOBLAS xsmmnoblas)
if(ACCY_XSMM AND ACCY_XSMM_NOBLAS)
  target_link_libraries(accy_bench PRIVATE ${ACCY_XSMM} ${ACCY_XSMM_NOBLAS})
  target_compile_definitions(accy_bench PRIVATE ACCY_BENCH_HAS_XSMM)
endif()

# accy's kernels are made for this machine, so the peers that are compiled here are too.
file(GLOB problems *.cpp)
accy_compile_apart("-O3;-march=native" ${problems})
