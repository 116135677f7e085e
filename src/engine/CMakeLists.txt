file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(inquest-engine STATIC ${sources})
target_include_directories(inquest-engine PUBLIC "${PROJECT_SOURCE_DIR}/src")
# Calls into libc are bound when the program loads, so that a handler never enters the loader.
target_compile_options(inquest-engine PUBLIC -fno-plt)

use_library(inquest-engine isal isa-l/igzip_lib.h libisal-dev OPTIONAL)
use_library(inquest-engine z zlib.h zlib1g-dev)
use_library(inquest-engine zstd zstd.h libzstd-dev)
use_library(inquest-engine lzma lzma.h liblzma-dev)

# Debian keeps demangle.h in a folder of its own; others do not.
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty)
use_library(inquest-engine iberty demangle.h libiberty-dev)
