file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(inquest-library OBJECT ${sources})
target_include_directories(inquest-library PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(inquest-library PUBLIC inquest-engine)

# Without debug info for a function, gdb will not call it unless its result is cast.
set_source_files_properties(print.c PROPERTIES COMPILE_OPTIONS -g)

add_library(inquest-preload OBJECT preload/preload.c)
target_link_libraries(inquest-preload PRIVATE inquest-library)

# Joins the library, and what it uses of the engine and of libiberty, into NAME.o. Only inquest_*
# and EXPORT stay global, so that no name can clash with a user's. See demangler_support.c for the
# functions that are always wrapped.
function(join_library name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "WITH;EXPORT;WRAP")
  list(APPEND _WITH $<TARGET_OBJECTS:inquest-library>)
  list(APPEND _WRAP malloc realloc free sprintf snprintf __sprintf_chk __snprintf_chk)
  list(APPEND _EXPORT inquest_*)
  list(TRANSFORM _WRAP PREPEND --wrap=)
  list(TRANSFORM _EXPORT PREPEND --keep-global-symbol=)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND "${CMAKE_LINKER}" -r --unique ${_WRAP} -o ${name}.o ${_WITH}
            $<TARGET_FILE:inquest-engine> "${IBERTY_LIBRARY}"
    COMMAND "${CMAKE_OBJCOPY}" --wildcard ${_EXPORT} ${name}.o
    DEPENDS ${_WITH} inquest-library inquest-engine
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${name}-joined DEPENDS ${name}.o)
endfunction()

join_library(inquest)
join_library(inquest-preload WITH $<TARGET_OBJECTS:inquest-preload> WRAP sigaction
             EXPORT pthread_create sigaction)
add_dependencies(inquest-preload-joined inquest-preload)

get_target_property(decompressors inquest-engine INTERFACE_LINK_LIBRARIES)
list(REMOVE_ITEM decompressors "${IBERTY_LIBRARY}")
find_package(Threads REQUIRED)

function(add_library_form target type name version_script)
  add_library(${target} ${type} "${CMAKE_CURRENT_BINARY_DIR}/${name}.o")
  add_dependencies(${target} ${name}-joined)
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${target} PRIVATE ${decompressors} Threads::Threads ${CMAKE_DL_LIBS})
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

include(GNUInstallDirs)
list(TRANSFORM decompressors REPLACE "^.*/lib([^/.]+)\\.[^/]*$" "-l\\1" OUTPUT_VARIABLE flags)
list(JOIN flags " " private_libraries)
configure_file(inquest.pc.in inquest.pc @ONLY)
install(TARGETS libinquest-static libinquest-shared libinquest-preload)
install(FILES "${PROJECT_SOURCE_DIR}/include/inquest.h" TYPE INCLUDE)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/inquest.pc"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
