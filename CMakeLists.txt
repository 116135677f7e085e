cmake_minimum_required(VERSION 3.18)
project(inquest VERSION 0.1.0 LANGUAGES C)

option(INQUEST_TOOL "Build the inquest command" ON)
option(INQUEST_TESTS "Build the unit tests, which need cmocka" OFF)
option(INQUEST_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE INQUEST_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wvla -Wundef -Wwrite-strings -Wstrict-prototypes
  -Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers
  -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(INQUEST_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g -O1
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/Libraries.cmake)
add_subdirectory(src/engine)
add_subdirectory(src/library)
if(INQUEST_TOOL)
  add_subdirectory(src/tool)
  if(EXISTS "${PROJECT_SOURCE_DIR}/src/guard/CMakeLists.txt")
    add_subdirectory(src/guard)
  endif()
endif()
if(INQUEST_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
