#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -static-pie -fno-asynchronous-unwind-tables -fno-unwind-tables "$COMMON/chain.c" -o crash
