# How every target of the project is compiled, and where it goes.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
# Plugins are opened by name, whatever a parent project calls its own debug libraries.
set(CMAKE_DEBUG_POSTFIX "")
# Each target is compiled as one file, which parses the standard library once and more than halves
# the build. So file-local names are unique within a target.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# A parent project's build type is its own, but its having none should not make every call slow.
add_compile_options($<$<CONFIG:>:-O2>)

# Compilers for Arm fuse a * b + c. Costs and references must round as they do on x86.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-ffp-contract=off)
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow>")
if(ACCY_WARNINGS_AS_ERRORS)
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()

# Include paths, and the sanitizers: a target that does not link this is never instrumented.
add_library(accy_settings INTERFACE)
target_include_directories(accy_settings INTERFACE "${PROJECT_SOURCE_DIR}"
                                                   "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(accy_settings INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
if(ACCY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # To check a call, Clang reads the bytes before the function, which a loaded kernel may not have.
  target_compile_options(accy_settings INTERFACE ${sanitizers} -fno-omit-frame-pointer
                         $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  target_link_options(accy_settings INTERFACE ${sanitizers})
endif()

# accy_compile_apart(options file...): these get their own options, and so are compiled one by one,
# in a build whose speed matters.
function(accy_compile_apart options)
  if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${options}")
  endif()
endfunction()

# accy_add_layer(name SOURCES file... [LIBRARIES target...]): one part of libaccy.
function(accy_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(${name} OBJECT ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE accy_settings ${arg_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY ACCY_LAYERS ${name})
endfunction()
