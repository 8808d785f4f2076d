# An application with no C++ compiler.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C)

find_package(accy 0.2 REQUIRED)
add_executable(by_cmake sort.c)
target_link_libraries(by_cmake PRIVATE accy::accy_c)
