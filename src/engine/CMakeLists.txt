file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(inquest-engine STATIC ${sources})
target_include_directories(inquest-engine PUBLIC "${PROJECT_SOURCE_DIR}/src")
# Calls into libc are bound when the program loads, so that a handler never enters the loader.
target_compile_options(inquest-engine PUBLIC -fno-plt)

# The command needs these. The library alone does without, and then reads no compressed debug info
# and leaves C++ and Rust symbols mangled.
set(if_alone OPTIONAL)
if(INQUEST_TOOL)
  set(if_alone "")
endif()
use_library(inquest-engine isal isa-l/igzip_lib.h libisal-dev OPTIONAL)
use_library(inquest-engine z zlib.h zlib1g-dev ${if_alone})
use_library(inquest-engine zstd zstd.h libzstd-dev ${if_alone})
use_library(inquest-engine lzma lzma.h liblzma-dev ${if_alone})

# Debian keeps demangle.h in a folder of its own; others do not. The demanglers ask so little of
# libc that glibc's build of them also serves musl-gcc.
find_path(INQUEST_IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty)
find_library(INQUEST_IBERTY_LIBRARY iberty PATH_SUFFIXES ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
use_library(inquest-engine iberty demangle.h libiberty-dev ${if_alone})
