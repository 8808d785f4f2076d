# The C interface is a thin library of its own, over libaccy. Its soname never changes, and a C
# program names no other, so libaccy's may change under it.
add_library(accy_c SHARED errors.cpp op.cpp runtime.cpp tensors.cpp
                          "${PROJECT_SOURCE_DIR}/support/text.cpp")
add_library(accy::accy_c ALIAS accy_c)
target_link_libraries(accy_c PRIVATE accy accy_settings)
target_include_directories(accy_c PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_definitions(accy_c PRIVATE FMT_HEADER_ONLY "ACCY_VERSION=\"${PROJECT_VERSION}\"")
# A runtime that outlives a dlclose may still call this library's code to reach its log sink.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(accy_c PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
set_target_properties(accy_c PROPERTIES SOVERSION 1 INSTALL_RPATH "$ORIGIN" LINK_DEPENDS "${exports}")
