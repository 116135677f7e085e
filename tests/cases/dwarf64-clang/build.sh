#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
clang-19 -O2 -g -gdwarf-5 -gdwarf64 -ffunction-sections -fuse-ld=lld "$COMMON/chain.c" -o crash
