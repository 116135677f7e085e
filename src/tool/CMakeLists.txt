file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(inquest-tool STATIC ${sources})

find_package(Threads REQUIRED)
target_link_libraries(inquest-tool PUBLIC inquest-engine Threads::Threads m ${CMAKE_DL_LIBS})
use_library(inquest-tool lz4 lz4frame.h liblz4-dev)
use_library(inquest-tool jansson jansson.h libjansson-dev)
use_library(inquest-tool Zydis Zydis/Zydis.h libzydis-dev OPTIONAL)
use_header(inquest-tool capstone capstone/capstone.h libcapstone-dev OPTIONAL)
set_property(SOURCE target/decode/capstone.c PROPERTY COMPILE_DEFINITIONS
             HAVE_CAPSTONE=$<BOOL:${INQUEST_CAPSTONE_INCLUDE_DIR}>)
use_header(inquest-tool archive archive.h libarchive-dev)
use_header(inquest-tool debuginfod elfutils/debuginfod.h libdebuginfod-dev)

include("${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")
embed_files(embedded/page_files.h
  format/document/page.css format/document/page.js format/document/toolbar.html)
embed_files(embedded/profile_script.h commands/profile/profile.sh)
target_include_directories(inquest-tool SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded")

# Each commands/NAME.c or commands/NAME/command.c is a command, so adding one touches no other file.
set(commands "")
foreach(source IN LISTS sources)
  if(source MATCHES "/tool/commands/([a-z]+)(/command)?\\.c$" AND NOT CMAKE_MATCH_1 STREQUAL "cli")
    list(APPEND commands "X(${CMAKE_MATCH_1})")
  endif()
endforeach()
list(JOIN commands " " commands)
file(CONFIGURE OUTPUT embedded/command_list.h CONTENT "#define INQUEST_COMMANDS(X) ${commands}\n")

# In the same way, each explain/findings/NAME.c is an explainer.
file(GLOB explainers CONFIGURE_DEPENDS explain/findings/*.c)
list(TRANSFORM explainers REPLACE "^.*/([a-z0-9_]+)\\.c$" "X(\\1)")
list(JOIN explainers " " explainers)
file(CONFIGURE OUTPUT embedded/explainer_list.h
     CONTENT "#define INQUEST_EXPLAINERS(X) ${explainers}\n")

add_executable(inquest main.c)
target_link_libraries(inquest PRIVATE inquest-tool)
set_target_properties(inquest PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# The tests start it thousands of times, and a sanitized build has 200,000 relocations.
if(INQUEST_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_link_options(inquest PRIVATE -no-pie -static-libasan -static-libubsan)
endif()

# The drop-ins alone load fewer libraries, and loading is most of what an indexed answer costs.
add_executable(inquest-drop-ins commands/drop_ins/main.c)
target_link_libraries(inquest-drop-ins PRIVATE inquest-tool)
set_target_properties(inquest-drop-ins PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
add_dependencies(inquest inquest-drop-ins)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/compat")
foreach(name addr2line llvm-symbolizer)
  file(CREATE_LINK ../inquest-drop-ins "${PROJECT_BINARY_DIR}/compat/${name}" SYMBOLIC)
endforeach()
