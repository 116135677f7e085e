find_program(INQUEST_SCDOC scdoc)
if(NOT INQUEST_SCDOC)
  message(STATUS "Building without man pages (on Debian: apt install scdoc)")
  return()
endif()

function(add_man_page section input)
  set(page "${CMAKE_CURRENT_BINARY_DIR}/inquest.${section}")
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/inquest.${section}.scd")
  add_custom_command(
    OUTPUT "${page}"
    COMMAND "${CMAKE_COMMAND}" "-DSCDOC=${INQUEST_SCDOC}" "-DSOURCE=${source}" "-DPAGE=${page}"
            "-DVERSION=${PROJECT_VERSION}" "${input}" -P "${CMAKE_CURRENT_SOURCE_DIR}/render.cmake"
    DEPENDS "${source}" render.cmake ${ARGN}
    VERBATIM)
  add_custom_target(inquest-man${section} ALL DEPENDS "${page}")
  install(FILES "${page}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man${section}")
endfunction()

set(header "${PROJECT_SOURCE_DIR}/include/inquest.h")
add_man_page(3 "-DHEADER=${header}" "${header}")

# So that `man inquest_install` works.
file(STRINGS "${header}" functions REGEX "^(int|void|size_t) inquest_")
string(REGEX MATCHALL "inquest_[a-z_]+\\(" functions "${functions}")
foreach(function IN LISTS functions)
  string(REPLACE "(" ".3" alias "${function}")
  file(CONFIGURE OUTPUT "${alias}" CONTENT ".so man3/inquest.3\n")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${alias}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man3")
endforeach()

if(TARGET inquest-static)
  file(CONFIGURE OUTPUT inquest-static.1 CONTENT ".so man1/inquest.1\n")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/inquest-static.1"
          DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
endif()
if(INQUEST_TOOL AND CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "inquest(1) will not list the options: set CMAKE_CROSSCOMPILING_EMULATOR")
  add_man_page(1 -DTOOL=)
elseif(INQUEST_TOOL)
  add_man_page(1 "-DTOOL=${CMAKE_CROSSCOMPILING_EMULATOR};$<TARGET_FILE:inquest>" inquest)
endif()
