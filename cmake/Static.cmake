# inquest-static: the command as one file that needs nothing of the machine that it runs on.
#
# It links the same archives as inquest. Only the few sources that ask what the build has are
# compiled again; they come first in the link, so their twins in the archives are never taken.

include(CheckCSourceCompiles)

# libarchive.a has a table of all its writers, and some of those want XML and crypto libraries.
# Adds the flags that keep them out to the named list, or empties it if that is not enough.
function(link_tar_alone libraries)
  set(CMAKE_REQUIRED_LIBRARIES "${${libraries}}")
  foreach(format 7zip iso9660 mtree xar zip)
    list(PREPEND CMAKE_REQUIRED_LIBRARIES -Wl,--defsym=archive_write_set_format_${format}=0)
  endforeach()
  set(CMAKE_REQUIRED_LINK_OPTIONS -static)
  check_c_source_compiles(
    "int archive_read_support_format_tar(void *), archive_write_set_format_pax(void *);
     int main(void) { return archive_read_support_format_tar(0) +
                             archive_write_set_format_pax(0); }"
    INQUEST_TAR_LINKS)
  set(${libraries} "" PARENT_SCOPE)
  if(INQUEST_TAR_LINKS)
    set(${libraries} ${CMAKE_REQUIRED_LIBRARIES} PARENT_SCOPE)
  endif()
endfunction()

# An archive does not say what it needs in turn, and that differs between distributions.
function(check_archives_link archives)
  set(CMAKE_REQUIRED_LIBRARIES ${archives} m)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static -pthread)
  foreach(symbol inflate ZSTD_compress ZSTD_decompressStream lzma_stream_decoder LZ4F_decompress
                 json_loadb cplus_demangle_v3_callback)
    list(APPEND CMAKE_REQUIRED_LINK_OPTIONS -Wl,-u,${symbol})
  endforeach()
  check_c_source_compiles("int main(void) { return 0; }" INQUEST_ARCHIVES_LINK)
endfunction()

function(do_without_static_command reason)
  message(WARNING "Building without inquest-static, so crashes inside containers will not be "
                  "seen: ${reason}")
endfunction()

function(add_static_command)
  if(INQUEST_SANITIZE)
    message(STATUS "Building without inquest-static: the sanitizers cannot be linked statically")
    return()
  endif()

  set(archives "")
  set(asks "INQUEST_STATIC")
  set(flags -DINQUEST_STATIC)
  foreach(name isal Zydis Zycore archive z zstd lzma lz4 xxhash jansson iberty m c)
    string(TOUPPER "${name}" upper)
    get_filename_component(beside "${INQUEST_${upper}_LIBRARY}" DIRECTORY)
    find_library(INQUEST_${upper}_ARCHIVE "lib${name}.a" HINTS "${beside}"
                 ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
    if(name STREQUAL "archive" AND INQUEST_ARCHIVE_ARCHIVE)
      link_tar_alone(INQUEST_ARCHIVE_ARCHIVE)
    endif()
    if(name MATCHES "^[mc]$" AND INQUEST_${upper}_ARCHIVE)
      continue() # the compiler knows where these go
    elseif(INQUEST_${upper}_ARCHIVE)
      list(APPEND archives "${INQUEST_${upper}_ARCHIVE}")
    elseif(name MATCHES "^(isal|Zydis|Zycore|archive)$")
      string(APPEND asks "|HAVE_${upper}")
      list(APPEND flags "SHELL:-UHAVE_${upper} -DHAVE_${upper}=0")
    elseif(NOT name STREQUAL "xxhash") # only some builds of liblz4.a need it
      do_without_static_command("there is no lib${name}.a")
      return()
    endif()
  endforeach()
  check_archives_link("${archives}")
  if(NOT INQUEST_ARCHIVES_LINK)
    unset(INQUEST_ARCHIVES_LINK CACHE) # so that it is tried again
    do_without_static_command("its libraries need others, such as libxxhash.a")
    return()
  endif()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/engine/*.c src/tool/*.c)
  set(variants src/tool/main.c)
  foreach(source IN LISTS sources)
    file(STRINGS "${source}" asking REGEX "${asks}" LIMIT_COUNT 1)
    if(asking)
      list(APPEND variants "${source}")
    endif()
  endforeach()

  add_executable(inquest-static ${variants})
  add_dependencies(inquest-static inquest-tool)
  target_compile_definitions(inquest-static PRIVATE $<TARGET_PROPERTY:inquest,COMPILE_DEFINITIONS>)
  target_include_directories(inquest-static PRIVATE $<TARGET_PROPERTY:inquest,INCLUDE_DIRECTORIES>)
  target_compile_options(inquest-static PRIVATE ${flags})
  find_package(Threads REQUIRED)
  target_link_libraries(inquest-static PRIVATE $<TARGET_FILE:inquest-tool>
                        $<TARGET_FILE:inquest-engine> ${archives} Threads::Threads m)
  # See support/features.c for what becomes of the two functions.
  target_link_options(inquest-static PRIVATE -static LINKER:--build-id LINKER:--wrap=dlopen
                      LINKER:--wrap=iconv_open)
  if(INQUEST_INSTALL)
    install(TARGETS inquest-static)
  endif()
endfunction()

add_static_command()
