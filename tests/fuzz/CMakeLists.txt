# docs/fuzzing.md explains these programs. They rely on ASan; other builds list them for the linter.
function(wrap_functions target scope)
  list(TRANSFORM ARGN PREPEND LINKER:--wrap=)
  target_link_options(${target} ${scope} ${ARGN})
endfunction()

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
add_library(fuzz-targets OBJECT EXCLUDE_FROM_ALL input.c files.c helpers.c project.c target.c
            ${targets})
target_include_directories(fuzz-targets PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(fuzz-targets PUBLIC inquest-tool)
wrap_functions(fuzz-targets INTERFACE file_open file_map_stamped file_map_fd file_read
               file_view_set file_open_real opendir posix_spawn posix_spawnp spawn_start waitpid
               arena_grow page_cache_init isa_of_host report_init aot_method path_resolve_in_root
               source_file_read list_folder)

add_executable(inquest-replay EXCLUDE_FROM_ALL replay.c)
target_link_libraries(inquest-replay PRIVATE fuzz-targets)

if(INQUEST_SANITIZE)
  set_target_properties(inquest-replay PROPERTIES EXCLUDE_FROM_ALL OFF)
  file(GLOB folders CONFIGURE_DEPENDS kept/*)
  foreach(folder IN LISTS folders)
    get_filename_component(name "${folder}" NAME)
    file(GLOB inputs CONFIGURE_DEPENDS "${folder}/*.gz")
    add_test(NAME replay_${name} COMMAND inquest-replay ${name} ${inputs})
  endforeach()
  # An index serves only the version that wrote it, so none can be kept.
  add_test(NAME replay_index COMMAND /usr/bin/python3 "${CMAKE_CURRENT_SOURCE_DIR}/seeds.py"
           index-seeds index)
  set_tests_properties(replay_index PROPERTIES ENVIRONMENT "INQUEST_BUILD=${PROJECT_BINARY_DIR}")
endif()

add_executable(inquest-record EXCLUDE_FROM_ALL record.c)
target_include_directories(inquest-record PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(inquest-record PRIVATE inquest-tool)
wrap_functions(inquest-record PRIVATE page_cache_init space_open module_symbol_at
               module_symbol_named module_own_symbol module_cfi_row file_map_stamped)

add_library(fuzz-mutator OBJECT EXCLUDE_FROM_ALL fuzzer.c mutate.c mutate_json.c)
target_link_libraries(fuzz-mutator PUBLIC fuzz-targets)

if(INQUEST_FUZZ)
  # The harness's own branches are no news, and its own accesses need no checks.
  target_compile_options(fuzz-targets PRIVATE -fno-sanitize=fuzzer-no-link)
  target_compile_options(fuzz-mutator PRIVATE -fno-sanitize=all -O2)
  set_source_files_properties(input.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O2")
  # What these compare is not the input's, and tracing it would take most of the time.
  set(engine "${PROJECT_SOURCE_DIR}/src/engine")
  file(GLOB plumbing "${engine}/base/*.c" "${engine}/report/write_*.c")
  set_source_files_properties(${plumbing} TARGET_DIRECTORY inquest-engine
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
  add_executable(inquest-fuzzer)
  target_link_libraries(inquest-fuzzer PRIVATE fuzz-mutator fuzz-targets)
  target_link_options(inquest-fuzzer PRIVATE -fsanitize=fuzzer)
endif()
