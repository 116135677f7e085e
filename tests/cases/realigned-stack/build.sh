#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
[ "$(uname -m)" = aarch64 ] || realign=-mstackrealign
gcc -O2 -g -fno-stack-clash-protection -fno-stack-protector ${realign:+"$realign"} "$S/aligned.c" -o crash
