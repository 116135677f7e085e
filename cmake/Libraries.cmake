# use_library(TARGET NAME HEADER PACKAGE [OPTIONAL])
#
# Links TARGET with libNAME and defines HAVE_<NAME> as 1. Where the library is missing, it stops
# and names the Debian package; for an OPTIONAL one it says so and defines HAVE_<NAME> as 0.
function(use_library target name header package)
  string(TOUPPER "${name}" upper)
  find_path(${upper}_INCLUDE_DIR "${header}")
  find_library(${upper}_LIBRARY "${name}")
  if(${upper}_INCLUDE_DIR AND ${upper}_LIBRARY AND NOT INQUEST_WITHOUT_${upper})
    target_include_directories(${target} SYSTEM PUBLIC "${${upper}_INCLUDE_DIR}")
    target_link_libraries(${target} PUBLIC "${${upper}_LIBRARY}")
    target_compile_definitions(${target} PUBLIC HAVE_${upper}=1)
  elseif("OPTIONAL" IN_LIST ARGN)
    message(STATUS "Building without lib${name} (on Debian: apt install ${package})")
    target_compile_definitions(${target} PUBLIC HAVE_${upper}=0)
  else()
    message(FATAL_ERROR "lib${name} is missing. On Debian: apt install ${package}, or run 'make'.")
  endif()
endfunction()
