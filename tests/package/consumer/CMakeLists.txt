# An application that knows accy only as an installed package.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(accy 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE accy::accy Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(consumer PRIVATE -Wall -Wextra -Wshadow -Werror)
