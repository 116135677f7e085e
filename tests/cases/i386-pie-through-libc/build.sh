#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -m32 -O1 -g -fomit-frame-pointer -fPIE -pie -nostdlib "$S/sort.c" /usr/lib32/libc.so.6 -o crash
