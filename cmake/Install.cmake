# What `cmake --install` writes. No file records the prefix, so the installed tree may be moved.
include(CMakePackageConfigHelpers)

get_property(plugins GLOBAL PROPERTY ACCY_PLUGINS)
install(TARGETS accy EXPORT accy)
if(plugins)
  install(TARGETS ${plugins} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
if(TARGET accy_cli)
  install(TARGETS accy_cli)
endif()
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/accy" TYPE INCLUDE)

# The library's interface needs no other package, so finding it only imports its target.
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/accy")
set(config "${PROJECT_BINARY_DIR}/package/accyConfig")
file(GENERATE OUTPUT "${config}.cmake"
     CONTENT "include(\"\${CMAKE_CURRENT_LIST_DIR}/accyTargets.cmake\")\n")
write_basic_package_version_file("${config}Version.cmake" COMPATIBILITY SameMinorVersion)
install(FILES "${config}.cmake" "${config}Version.cmake" DESTINATION "${package_folder}")
install(EXPORT accy NAMESPACE accy:: FILE accyTargets.cmake DESTINATION "${package_folder}")
