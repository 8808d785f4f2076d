if(ACCY_BUILD_TOOLS OR ACCY_BUILD_TESTS)
  add_subdirectory(cli)
endif()

if(ACCY_BUILD_TESTS)
  foreach(tool examples bench gpu-kit)
    add_subdirectory(${tool})
  endforeach()
endif()

if(ACCY_BUILD_PYTHON)
  add_subdirectory(python)
endif()
