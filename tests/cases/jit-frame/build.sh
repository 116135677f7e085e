#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
[ "$(uname -m)" = x86_64 ]
gcc -O2 -g "$S/jit.c" -o crash
