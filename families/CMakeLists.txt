# A family's `kernels` folder is embedded as text. Its other .cpp files are host code.
file(GLOB kernels LIST_DIRECTORIES false CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     */kernels/* */kernels/*/*)
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${kernels}" "-DOUTPUT=${embedded}"
          -P "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
  DEPENDS ${kernels} "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMENT "Embedding the kernels"
  VERBATIM)
accy_add_layer(accy_registry SOURCES registry.cpp "${embedded}")

file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */family.cpp
     common/kernels)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH family)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${family}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/${family}/kernels/")
  accy_add_layer(accy_${family} SOURCES ${sources})
endforeach()
