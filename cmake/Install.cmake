# What `cmake --install` puts where. Nothing installed holds the prefix, so the tree can be moved.

install(TARGETS libinquest-shared libinquest-static EXPORT inquest
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS libinquest-preload)
install(FILES include/inquest.h TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)

include(CMakePackageConfigHelpers)
set(config_folder "${CMAKE_INSTALL_LIBDIR}/cmake/inquest")
install(EXPORT inquest NAMESPACE inquest:: FILE inquestConfig.cmake DESTINATION "${config_folder}")
write_basic_package_version_file(inquestConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/inquestConfigVersion.cmake" DESTINATION "${config_folder}")

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH prefix_to_libraries "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH prefix_to_headers "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
string(REGEX REPLACE "/$" "" pc_to_prefix "${pc_to_prefix}")
list(JOIN INQUEST_PRIVATE_LIBRARIES " " private_libraries)
configure_file(cmake/inquest.pc.in inquest.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/inquest.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(INQUEST_TOOL)
  install(TARGETS inquest)
  # Off the PATH, where they would hide the real addr2line and llvm-symbolizer.
  install(TARGETS inquest-drop-ins DESTINATION "${CMAKE_INSTALL_LIBEXECDIR}/inquest")
  install(DIRECTORY "${PROJECT_BINARY_DIR}/compat" DESTINATION "${CMAKE_INSTALL_LIBEXECDIR}/inquest")
  install(DIRECTORY docs/ DESTINATION "${CMAKE_INSTALL_DOCDIR}")

  set(share "${CMAKE_INSTALL_DATADIR}")
  install(FILES completions/inquest.bash DESTINATION "${share}/bash-completion/completions"
          RENAME inquest)
  install(FILES completions/_inquest DESTINATION "${share}/zsh/site-functions")
  install(FILES completions/inquest.fish DESTINATION "${share}/fish/vendor_completions.d")
endif()
