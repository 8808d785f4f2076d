# An application cannot load an instrumented library unless it is instrumented too.
if(ACCY_SANITIZE OR NOT ACCY_WITH_CPU)
  return()
endif()

accy_add_pytest(releases_files test_files.py)

# A release's `manual` holds the quicker blocks of code from its docs, unchanged.
file(GLOB manuals RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */manual)
foreach(manual ${manuals})
  cmake_path(GET manual PARENT_PATH version)
  accy_add_pytest(releases_manual_${version} ../docs/test_snippets.py
                  -k "cpp_runs or python_runs or shell_runs")
  set_property(TEST releases_manual_${version} APPEND PROPERTY ENVIRONMENT
               "ACCY_TEST_MANUAL=${CMAKE_CURRENT_SOURCE_DIR}/${manual}")
endforeach()
