# The guard heap is loaded into other people's programs, so it is never sanitized, and of the
# library it takes only the capture of stacks, which needs no decompressor.
get_directory_property(options COMPILE_OPTIONS)
string(REGEX MATCH "-fsanitize" others_are_sanitized "${options} ${CMAKE_C_FLAGS}")
foreach(flags CMAKE_C_FLAGS CMAKE_SHARED_LINKER_FLAGS)
  string(REGEX REPLACE "-fsanitize[^ ]*" "" ${flags} "${${flags}}")
endforeach()
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize|^-Og$|frame-pointer")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.c)
set(borrowed bpf.c capture.c host.c loaded.c peek.c region.c unwind_cache.c)
list(TRANSFORM borrowed PREPEND "${PROJECT_SOURCE_DIR}/src/library/")
add_library(inquest-guard SHARED ${sources} ${borrowed})
target_include_directories(inquest-guard PRIVATE "${PROJECT_SOURCE_DIR}/src"
                           "${PROJECT_SOURCE_DIR}/include")
# The compiler must not turn the heap's code into calls of itself, nor take `free` off a stack.
target_compile_options(inquest-guard PRIVATE -fno-plt -fno-builtin-malloc -fno-builtin-calloc
                       -fno-builtin-realloc -fno-builtin-free -fno-optimize-sibling-calls)
# A wrapper that only passes its call on should leave no frame.
set_source_files_properties(wrap_io.c wrap_process.c PROPERTIES COMPILE_OPTIONS
                            "-O2;-foptimize-sibling-calls")

set(engine inquest-engine)
if(others_are_sanitized)
  set(engine inquest-guard-engine)
  add_library(${engine} STATIC $<TARGET_PROPERTY:inquest-engine,SOURCES>)
  target_include_directories(${engine} SYSTEM PRIVATE
                             $<TARGET_PROPERTY:inquest-engine,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${engine} PRIVATE
                             $<TARGET_PROPERTY:inquest-engine,COMPILE_DEFINITIONS>)
endif()
# By its file, so that what the rest of the engine needs is not linked.
target_link_libraries(inquest-guard PRIVATE $<TARGET_FILE:${engine}>)
add_dependencies(inquest-guard ${engine})

# Linked against an empty libc, it asks for no symbol version, and so loads under an older glibc.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(inquest-empty-libc SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.c")
set_target_properties(inquest-empty-libc PROPERTIES OUTPUT_NAME c SUFFIX .so.6)
target_link_options(inquest-empty-libc PRIVATE -nostdlib)
target_link_libraries(inquest-guard PRIVATE inquest-empty-libc gcc)
target_link_options(inquest-guard PRIVATE -nostdlib LINKER:--no-as-needed LINKER:-z,now
                    LINKER:-z,nodelete LINKER:--wrap=_dl_find_object LINKER:--wrap=syscall
                    LINKER:--wrap=getpid LINKER:--hash-style=both
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(inquest-guard PROPERTIES SKIP_BUILD_RPATH ON
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
add_dependencies(inquest inquest-guard)

include(GNUInstallDirs)
install(TARGETS inquest-guard LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/inquest")
file(RELATIVE_PATH folder "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/inquest")
set_source_files_properties(
  "${PROJECT_SOURCE_DIR}/src/tool/control/supervise/guard_library.c" TARGET_DIRECTORY inquest-tool
  PROPERTIES COMPILE_DEFINITIONS "GUARD_INSTALL_FOLDER=\"${folder}\"")
