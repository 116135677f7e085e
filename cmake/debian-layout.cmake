# CPack runs this on the staged files. Debian's policy wants the man pages compressed.
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
file(GLOB_RECURSE pages "${share}/man/*")
if(pages)
  execute_process(COMMAND gzip -9n ${pages} RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Cannot compress the man pages: ${status}")
  endif()
endif()

# Debian's zsh reads site-functions only under /usr/local.
if(EXISTS "${share}/zsh/site-functions")
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
endif()
