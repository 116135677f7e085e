# Writes a header that holds each file's bytes as NAME_EXTENSION, and its SHA-256 as
# NAME_EXTENSION_hash.
function(embed_files header)
  set(content "")
  foreach(path IN LISTS ARGN)
    get_filename_component(name "${path}" NAME)
    string(MAKE_C_IDENTIFIER "${name}" name)
    file(READ "${CMAKE_CURRENT_SOURCE_DIR}/${path}" bytes HEX)
    file(SHA256 "${CMAKE_CURRENT_SOURCE_DIR}/${path}" hash)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(REGEX REPLACE "(..)" "0x\\1," hash "${hash}")
    string(APPEND content "static const unsigned char ${name}[] = {${bytes}};\n"
                          "static const unsigned char ${name}_hash[] = {${hash}};\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT "${header}" CONTENT "${content}")
endfunction()
