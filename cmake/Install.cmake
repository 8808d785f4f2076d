# What `cmake --install` writes. No file records the prefix, so the installed tree may be moved.
include(CMakePackageConfigHelpers)

get_property(plugins GLOBAL PROPERTY ACCY_PLUGINS)
install(TARGETS accy accy_c EXPORT accy)
if(plugins)
  install(TARGETS ${plugins} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
if(TARGET accy_cli)
  install(TARGETS accy_cli)
endif()
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/accy" TYPE INCLUDE)
if(EXISTS "${PROJECT_SOURCE_DIR}/tables")
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/tables/" DESTINATION "${CMAKE_INSTALL_LIBDIR}/accy-tables"
          FILES_MATCHING PATTERN "*.aqt")
endif()

# The library's interface needs no other package, so finding it only imports its targets.
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/accy")
set(config "${PROJECT_BINARY_DIR}/package/accyConfig")
file(GENERATE OUTPUT "${config}.cmake"
     CONTENT "include(\"\${CMAKE_CURRENT_LIST_DIR}/accyTargets.cmake\")\n")
write_basic_package_version_file("${config}Version.cmake" COMPATIBILITY AnyNewerVersion)
install(FILES "${config}.cmake" "${config}Version.cmake" DESTINATION "${package_folder}")
install(EXPORT accy NAMESPACE accy:: FILE accyTargets.cmake DESTINATION "${package_folder}")

set(pkgconfig_folder "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
file(RELATIVE_PATH headers_from_pkgconfig "${pkgconfig_folder}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
foreach(library accy accy_c)
  set(file "${PROJECT_BINARY_DIR}/package/${library}.pc")
  configure_file("${CMAKE_CURRENT_LIST_DIR}/accy.pc.in" "${file}" @ONLY)
  install(FILES "${file}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()

# `cpack` packs the same tree. Its settings are global, so a parent project's are left alone.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME "accy-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "${PROJECT_SOURCE_DIR}/build[^/]*/" "/[.]git(/|$)")
  include(CPack)
endif()
