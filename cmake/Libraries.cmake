# use_library(TARGET NAME HEADER PACKAGE [OPTIONAL])
#
# Links TARGET with libNAME and defines HAVE_<NAME> as 1. Where the library is missing, it stops
# and names the Debian package; for an OPTIONAL one it says so and defines HAVE_<NAME> as 0.
# INQUEST_<NAME>_LIBRARY and INQUEST_<NAME>_INCLUDE_DIR say where it is.
function(use_library target name header package)
  string(TOUPPER "${name}" upper)
  find_path(INQUEST_${upper}_INCLUDE_DIR "${header}")
  find_library(INQUEST_${upper}_LIBRARY "${name}")
  set(folder "${INQUEST_${upper}_INCLUDE_DIR}")
  # musl-gcc does not look in /usr/include, whose other headers are glibc's.
  if(EXISTS "${folder}/features.h" AND NOT folder IN_LIST CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
    set(folder "")
  endif()
  if(folder AND INQUEST_${upper}_LIBRARY AND NOT INQUEST_WITHOUT_${upper})
    target_include_directories(${target} SYSTEM PUBLIC "${folder}")
    target_link_libraries(${target} PUBLIC "${INQUEST_${upper}_LIBRARY}")
    target_compile_definitions(${target} PUBLIC HAVE_${upper}=1)
  elseif("OPTIONAL" IN_LIST ARGN)
    message(STATUS "Building without lib${name} (on Debian: apt install ${package})")
    target_compile_definitions(${target} PUBLIC HAVE_${upper}=0)
  else()
    message(FATAL_ERROR "lib${name} is missing. On Debian: apt install ${package}, or run 'make'. "
                        "-DINQUEST_TOOL=OFF builds the library alone, which can do without it.")
  endif()
endfunction()

# use_header(TARGET NAME HEADER PACKAGE [OPTIONAL])
#
# For a library that is loaded with dlopen, so that only its prototypes are needed to build.
function(use_header target name header package)
  string(TOUPPER "${name}" upper)
  find_path(INQUEST_${upper}_INCLUDE_DIR "${header}")
  if(NOT INQUEST_${upper}_INCLUDE_DIR AND "OPTIONAL" IN_LIST ARGN)
    message(STATUS "Building without lib${name} (on Debian: apt install ${package})")
    return()
  elseif(NOT INQUEST_${upper}_INCLUDE_DIR)
    message(FATAL_ERROR "${header} is missing. On Debian: apt install ${package}, or run 'make'.")
  endif()
  target_include_directories(${target} SYSTEM PUBLIC "${INQUEST_${upper}_INCLUDE_DIR}")
endfunction()
