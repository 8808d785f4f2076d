# What `tools/dev.sh arm` builds, for Arm and for the machine that emulates it. See check.py.
add_executable(print_plans EXCLUDE_FROM_ALL print_plans.cpp)
add_executable(native_compiler EXCLUDE_FROM_ALL native_compiler.cpp)
foreach(program print_plans native_compiler)
  target_link_libraries(${program} PRIVATE accy_core)
  target_compile_options(${program} PRIVATE -O0)
endforeach()

add_library(forwarding_compiler MODULE EXCLUDE_FROM_ALL forwarding_compiler.cpp)
target_link_libraries(forwarding_compiler PRIVATE accy_settings)
