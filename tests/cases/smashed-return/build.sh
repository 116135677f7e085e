#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O0 -g -fno-omit-frame-pointer -fno-stack-protector "$S/smash.c" -o crash
