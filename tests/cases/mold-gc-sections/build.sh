#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -gdwarf-4 -ffunction-sections -fuse-ld=mold -Wl,--gc-sections,-u,kept_helper \
    "$COMMON/dead.c" "$COMMON/chain.c" -o crash
