find_package(CLI11 2.1 REQUIRED)

add_library(accy_commands STATIC
  arguments.cpp call.cpp device_commands.cpp environment.cpp file_lock.cpp fit_command.cpp input.cpp
  npy.cpp npy_header.cpp op_commands.cpp output.cpp progress.cpp reports.cpp
  storage_commands.cpp table_file.cpp workload_commands.cpp)
target_link_libraries(accy_commands PUBLIC accy_core PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(accy_commands PRIVATE ACCY_VERSION="${PROJECT_VERSION}")
# These two are mostly their libraries' templates: slow to optimise, and run once.
accy_compile_apart(-O0 arguments.cpp reports.cpp)

add_executable(accy_cli main.cpp)
target_link_libraries(accy_cli PRIVATE accy_commands)
set_target_properties(accy_cli PROPERTIES OUTPUT_NAME accy)
