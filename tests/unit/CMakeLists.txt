# Each test_NAME.c under a layer's folder is one cmocka program.
function(add_unit_tests layer library)
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${layer}/test_*.c)
  foreach(source IN LISTS tests)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(${name} "${source}")
    target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
    target_link_libraries(${name} PRIVATE ${library})
    target_compile_options(${name} PRIVATE -g) # some tests read their own debug info
    use_library(${name} cmocka cmocka.h libcmocka-dev)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endfunction()

add_unit_tests(engine inquest-engine)
# The library itself would wrap the test's system calls.
add_unit_tests(library inquest-engine)
target_sources(test_bpf PRIVATE "${PROJECT_SOURCE_DIR}/src/library/bpf.c")
if(INQUEST_TOOL)
  add_unit_tests(tool inquest-tool)
  add_executable(simulate_cluster EXCLUDE_FROM_ALL tool/commands/simulate_cluster.c) # of bench/run cluster
  target_include_directories(simulate_cluster PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(simulate_cluster PRIVATE inquest-tool)
  use_library(simulate_cluster cmocka cmocka.h libcmocka-dev)
endif()
