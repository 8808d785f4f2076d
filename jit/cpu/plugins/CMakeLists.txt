# A sanitized build may borrow the plugins of a plain one, since they are never instrumented.
if(ACCY_PLAIN_BUILD)
  file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  foreach(plugin libaccy_cpu_compiler.so libaccy_cpu_runner.so)
    file(CREATE_LINK "${ACCY_PLAIN_BUILD}/lib/${plugin}" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${plugin}"
         SYMBOLIC)
  endforeach()
  return()
endif()

find_program(ACCY_LLD ld.lld HINTS "${LLVM_TOOLS_BINARY_DIR}")

# The same code in every build: never instrumented, and with LLVM's own choice of assertions, on
# which the layout of its classes depends.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CXX_FLAGS_${build_type} "-O2")
set(CMAKE_UNITY_BUILD OFF)
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)
if(NOT LLVM_ENABLE_ASSERTIONS)
  add_compile_definitions(NDEBUG)
endif()
if(NOT LLVM_ENABLE_RTTI)
  set_source_files_properties(compile.cpp link.cpp short_pipeline.cpp
                              PROPERTIES COMPILE_OPTIONS -fno-rtti)
endif()

# LLVM is linked statically and hidden, so that the application may load any other.
function(accy_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LLVM")
  add_library(${name} MODULE ${arg_SOURCES} no_exit_handlers.cpp)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(${name} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  llvm_map_components_to_libnames(llvm_libraries ${arg_LLVM})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} ${llvm_libraries} Threads::Threads)
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
  set_target_properties(${name} PROPERTIES LINK_DEPENDS "${exports}" SKIP_BUILD_RPATH ON)
  # The build id is what tells one compiler from another in the cache.
  target_link_options(${name} PRIVATE "LINKER:--version-script=${exports}" "LINKER:--build-id=sha1"
                      "LINKER:--wrap=__cxa_atexit,--gc-sections,--as-needed,--strip-all,-z,defs")
  if(ACCY_LLD)
    cmake_path(GET ACCY_LLD PARENT_PATH lld_folder)
    target_link_options(${name} PRIVATE -fuse-ld=lld "-B${lld_folder}")
  endif()
  set_property(GLOBAL APPEND PROPERTY ACCY_PLUGINS ${name})
endfunction()

# Clang's own CMake targets would bring in the shared LLVM. Users come before what they use.
set(clang_libraries "")
foreach(part CodeGen Frontend Driver Parse Serialization Sema APINotes Analysis ASTMatchers Edit AST
        Lex Support Basic)
  find_library(ACCY_CLANG_${part} libclang${part}.a HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
  list(APPEND clang_libraries "${ACCY_CLANG_${part}}")
endforeach()
# As a file, because the target would bring in Polly.
list(APPEND clang_libraries $<TARGET_FILE:LLVMLTO>)

accy_add_plugin(accy_cpu_compiler SOURCES compile.cpp short_pipeline.cpp LIBRARIES ${clang_libraries}
                LLVM X86CodeGen X86AsmParser AArch64CodeGen AArch64AsmParser Coverage FrontendDriver
                     FrontendHLSL FrontendOpenMP HipStdPar Option Passes WindowsDriver)
accy_add_plugin(accy_cpu_runner SOURCES arena.cpp host_symbols.cpp link.cpp
                LIBRARIES TBB::tbb LLVM OrcJIT)
