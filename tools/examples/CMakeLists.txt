add_executable(accy_demo demo.cpp)
target_link_libraries(accy_demo PRIVATE accy::accy)
