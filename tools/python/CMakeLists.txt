find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 REQUIRED CONFIG HINTS "${nanobind_folder}")

# The module calls libaccy through its public headers, so it shares one runtime with any C++ code
# in the process that does the same. A wheel built by Python 3.12 or later uses the stable ABI.
nanobind_add_module(accy_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN accy
                    native/call.cpp native/dlpack.cpp native/errors.cpp native/function.cpp
                    native/module.cpp native/numbers.cpp native/numpy.cpp native/quantized.cpp
                    native/values.cpp)
target_link_libraries(accy_python PRIVATE accy::accy Python::NumPy)
target_include_directories(accy_python PRIVATE "${PROJECT_SOURCE_DIR}")
# Without NDEBUG, nanobind checks for the GIL at every change to a reference count.
target_compile_definitions(accy_python PRIVATE NDEBUG "ACCY_VERSION=\"${PROJECT_VERSION}\"")
target_link_options(accy_python PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map")
# With an RPATH in place of a RUNPATH, the loader also searches the interpreter's. So under conda the
# process gets conda's libstdc++, and not an older one that a later `import torch` could not use.
target_link_options(accy_python PRIVATE "LINKER:--disable-new-dtags")
# nanobind's own sources are not for our warnings or our lint.
get_target_property(nanobind_library accy_python LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
target_compile_options(${nanobind_library} PRIVATE -w)
set_target_properties(${nanobind_library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# With PYTHONPATH=build/python, the package can be imported where it is built.
set(package "${PROJECT_BINARY_DIR}/python/accy")
set_target_properties(accy_python PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY "$<1:${package}>"
                      INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
file(MAKE_DIRECTORY "${package}")
file(GLOB files CONFIGURE_DEPENDS accy/*.py accy/*.pyi accy/py.typed)
foreach(file ${files} "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
endforeach()

add_custom_command(OUTPUT "${package}/_ops.pyi"
  COMMAND "${Python_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/write_stub.py" "${package}"
  DEPENDS accy_python write_stub.py ${files}
  COMMENT "Writing the Python functions' types"
  VERBATIM)
add_custom_target(accy_python_package ALL DEPENDS "${package}/_ops.pyi")

# In a wheel the prefix is the package's folder, so the library and the command lie within it.
if(SKBUILD)
  install(TARGETS accy_python LIBRARY DESTINATION .)
  install(FILES ${files} "${package}/_ops.pyi" DESTINATION .)
  if(ACCY_WHEEL_LICENSES)
    install(DIRECTORY "${ACCY_WHEEL_LICENSES}/" DESTINATION "${SKBUILD_METADATA_DIR}/licenses")
  endif()
endif()

if(ACCY_BUILD_TESTS)
  add_subdirectory("${PROJECT_SOURCE_DIR}/tests/python" tests)
endif()
