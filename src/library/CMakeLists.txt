file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(inquest-library OBJECT ${sources})
target_include_directories(inquest-library PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(inquest-library PUBLIC inquest-engine)

# Without debug info for a function, gdb will not call it unless its result is cast.
set_source_files_properties(print.c PROPERTIES COMPILE_OPTIONS -g)

add_library(inquest-preload OBJECT preload/preload.c)
target_link_libraries(inquest-preload PRIVATE inquest-library)

get_property(demanglers TARGET inquest-engine PROPERTY INTERFACE_LINK_LIBRARIES)
set(decompressors ${demanglers})
list(FILTER demanglers INCLUDE REGEX "/libiberty[^/]*$")
list(FILTER decompressors EXCLUDE REGEX "/libiberty[^/]*$")
# What is installed names them, since another machine may keep them in another folder.
list(TRANSFORM decompressors REPLACE "^.*/lib([^/.]+)\\.[^/]*$" "-l\\1" OUTPUT_VARIABLE by_name)
set(INQUEST_PRIVATE_LIBRARIES ${by_name} -ldl -pthread PARENT_SCOPE)

# Joins the library, and what it uses of the engine and of libiberty, into NAME.o. Only inquest_*
# and EXPORT stay global, so that no name can clash with a user's. See demangler_support.c and
# system_calls.c for the functions that are wrapped.
function(join_library name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "WITH;EXPORT")
  list(APPEND _WITH $<TARGET_OBJECTS:inquest-library>)
  set(_WRAP malloc realloc free sprintf snprintf __sprintf_chk __snprintf_chk
            close fstat fstatat fstatfs geteuid getpid getrlimit madvise mmap mprotect mremap munmap
            open openat poll pread read readlink readlinkat sigaltstack stat statfs syscall uname write
            fstat64 fstatat64 fstatfs64 getrlimit64 mmap64 open64 openat64 pread64 stat64 statfs64
            __openat_2 __openat64_2)
  list(APPEND _EXPORT inquest_*)
  list(TRANSFORM _WRAP PREPEND --wrap=)
  list(TRANSFORM _EXPORT PREPEND --keep-global-symbol=)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND "${CMAKE_LINKER}" -r --unique ${_WRAP} -o ${name}.o ${_WITH}
            $<TARGET_FILE:inquest-engine> ${demanglers}
    COMMAND "${CMAKE_OBJCOPY}" --wildcard ${_EXPORT} ${name}.o
    DEPENDS ${_WITH} inquest-library inquest-engine
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${name}-joined DEPENDS ${name}.o)
endfunction()

join_library(inquest)
join_library(inquest-preload WITH $<TARGET_OBJECTS:inquest-preload>
             EXPORT pthread_create sigaction signal __sysv_signal kill _exit _Exit prctl syscall
                    sigaltstack)
add_dependencies(inquest-preload-joined inquest-preload)

function(add_library_form target type name version_script)
  add_library(${target} ${type} "${CMAKE_CURRENT_BINARY_DIR}/${name}.o")
  add_dependencies(${target} ${name}-joined)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  foreach(library IN LISTS decompressors)
    target_link_libraries(${target} PRIVATE "$<BUILD_INTERFACE:${library}>")
  endforeach()
  foreach(library IN LISTS by_name)
    target_link_libraries(${target} PRIVATE "$<INSTALL_INTERFACE:${library}>")
  endforeach()
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} -pthread)
  # A handler must not enter the loader to bind a symbol, nor be unloaded while it is installed.
  target_link_options(${target} PRIVATE LINKER:-z,now LINKER:-z,nodelete
                      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${version_script}")
  set_target_properties(
    ${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
    ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endfunction()

add_library_form(libinquest-static STATIC inquest exports.map)
add_library_form(libinquest-shared SHARED inquest exports.map)
add_library_form(libinquest-preload SHARED inquest-preload preload/exports.map)
set_target_properties(libinquest-shared PROPERTIES SOVERSION 1)

set_target_properties(libinquest-shared PROPERTIES EXPORT_NAME inquest)
set_target_properties(libinquest-static PROPERTIES EXPORT_NAME static)

# The names that find_package(inquest) gives. Inside another project inquest::inquest follows
# BUILD_SHARED_LIBS, and only the forms that are used get built.
add_library(inquest::static ALIAS libinquest-static)
if(BUILD_SHARED_LIBS OR INQUEST_STANDS_ALONE)
  add_library(inquest::inquest ALIAS libinquest-shared)
else()
  add_library(inquest::inquest ALIAS libinquest-static)
endif()
if(NOT INQUEST_STANDS_ALONE AND NOT INQUEST_INSTALL)
  set_target_properties(libinquest-static libinquest-shared libinquest-preload inquest-preload
                        PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
