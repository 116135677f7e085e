#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g "$COMMON/chain.c" -o crash
objcopy --only-keep-debug crash mini
objcopy -S -K store -K dispatch -K main -R .comment mini
xz -f mini
objcopy --strip-all --add-section .gnu_debugdata=mini.xz crash
rm mini.xz
