# `cpack` in the build folder makes a .deb of all that Install.cmake installs.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The Inquest authors <maintainers@inquest.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tells why a program died, or why it won't start")
set(CPACK_PACKAGE_DESCRIPTION
    "Inquest explains a crash from a running command, a core, a hung process or a
log, with names, lines, arguments, the cause and the next step. It also checks
whether a program will start on another machine, measures flaky crashes and
shrinks their inputs. The package holds the command and the C library.")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/debian-layout.cmake")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_COMPRESSION_TYPE gzip)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
file(CONFIGURE OUTPUT debian/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/debian/triggers")
if(INQUEST_TOOL) # dpkg-shlibdeps cannot see what is loaded with dlopen
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libarchive13 | libarchive13t64")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1 | libdebuginfod1t64, libcapstone4 | libcapstone5")
endif()
# The first names glibc's frames, and the rest are for linking with libinquest.a.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, libisal-dev, liblzma-dev, libzstd-dev, zlib1g-dev")
if(INQUEST_STANDS_ALONE)
  include(CPack)
endif()
