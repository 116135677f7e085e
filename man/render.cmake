# cmake -DSCDOC=... -DSOURCE=... -DPAGE=... -DVERSION=... [-DTOOL=...] [-DHEADER=...] -P render.cmake
#
# Fills in a page's @COMMANDS@ from the built command, and its @PROTOTYPES@ from the header, so that
# neither can go stale.
cmake_minimum_required(VERSION 3.18)

function(run_or_stop)
  execute_process(${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Cannot make ${PAGE}: ${status}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

set(COMMANDS "*inquest --help* lists them, and *inquest* _COMMAND_ *--help* describes one.")
if(TOOL)
  run_or_stop(COMMAND ${TOOL} __manual)
  string(STRIP "${output}" COMMANDS)
endif()
if(HEADER)
  file(READ "${HEADER}" header)
  string(REGEX MATCHALL "\n(int|void|size_t) inquest_[^;]*" PROTOTYPES "${header}")
  string(REGEX REPLACE ",[ \n]+" ",\n        " PROTOTYPES "${PROTOTYPES};")
  string(STRIP "${PROTOTYPES}" PROTOTYPES)
endif()
configure_file("${SOURCE}" "${PAGE}.scd" @ONLY)
run_or_stop(COMMAND "${SCDOC}" INPUT_FILE "${PAGE}.scd")
# No word is hyphenated, so that a search finds every option.
string(REPLACE "\n.ad l\n" "\n.ad l\n.nr HY 0\n" output "${output}")
file(WRITE "${PAGE}" "${output}")
