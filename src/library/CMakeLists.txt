file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(inquest-library OBJECT ${sources})
target_include_directories(inquest-library PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(inquest-library PUBLIC inquest-engine)

# Every form of the library is made from one object, which holds what it uses of the engine and of
# libiberty. Only inquest_* is global in it, so that no name can clash with a user's.
set(whole "${CMAKE_CURRENT_BINARY_DIR}/inquest.o")
set(wrapped malloc realloc free sprintf snprintf __sprintf_chk __snprintf_chk)
list(TRANSFORM wrapped PREPEND --wrap=)
add_custom_command(
  OUTPUT "${whole}"
  COMMAND "${CMAKE_LINKER}" -r --unique --force-group-allocation ${wrapped} -o "${whole}"
          $<TARGET_OBJECTS:inquest-library> $<TARGET_FILE:inquest-engine> "${IBERTY_LIBRARY}"
  COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=inquest_* "${whole}"
  DEPENDS inquest-library $<TARGET_OBJECTS:inquest-library> inquest-engine
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(inquest-whole DEPENDS "${whole}")

get_target_property(decompressors inquest-engine INTERFACE_LINK_LIBRARIES)
list(REMOVE_ITEM decompressors "${IBERTY_LIBRARY}")
find_package(Threads REQUIRED)

function(add_library_form target type name)
  add_library(${target} ${type} "${whole}" ${ARGN})
  add_dependencies(${target} inquest-whole)
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(${target} PRIVATE ${decompressors} Threads::Threads)
  # A handler must not enter the loader to bind a symbol, nor be unloaded while it is installed.
  target_link_options(${target} PRIVATE LINKER:-z,now LINKER:-z,nodelete)
  set_target_properties(
    ${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
    ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endfunction()

add_library_form(libinquest-static STATIC inquest)

add_library_form(libinquest-shared SHARED inquest)
set_target_properties(libinquest-shared PROPERTIES SOVERSION 1)
target_link_options(libinquest-shared PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")

add_library_form(libinquest-preload SHARED inquest-preload preload/preload.c)
target_link_libraries(libinquest-preload PRIVATE ${CMAKE_DL_LIBS})
target_link_options(libinquest-preload PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map")
