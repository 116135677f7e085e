#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -fPIE -pie -ffunction-sections -fuse-ld=bfd -Wl,--gc-sections,-u,kept_helper "$COMMON/dead.c" "$COMMON/chain.c" -o crash
