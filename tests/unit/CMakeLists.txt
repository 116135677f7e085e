# Each test_NAME.c under engine/ or tool/ is one cmocka program.
function(add_unit_tests layer)
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${layer}/test_*.c)
  foreach(source IN LISTS tests)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(${name} "${source}")
    target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
    target_link_libraries(${name} PRIVATE inquest-${layer})
    target_compile_options(${name} PRIVATE -g) # some tests read their own debug info
    use_library(${name} cmocka cmocka.h libcmocka-dev)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endfunction()

add_unit_tests(engine)
if(INQUEST_TOOL)
  add_unit_tests(tool)
  add_executable(simulate_cluster EXCLUDE_FROM_ALL tool/commands/simulate_cluster.c) # of bench/run cluster
  target_include_directories(simulate_cluster PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(simulate_cluster PRIVATE inquest-tool)
  use_library(simulate_cluster cmocka cmocka.h libcmocka-dev)
endif()
