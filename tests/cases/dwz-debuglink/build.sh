#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g "$COMMON/chain.c" -o crash
gcc -O2 -g -fno-omit-frame-pointer "$COMMON/chain.c" -o sibling
rm -f common.dwz
dwz -m common.dwz -M common.dwz crash sibling
objcopy --only-keep-debug --compress-debug-sections=zlib crash crash.debug
objcopy --strip-all --add-gnu-debuglink=crash.debug crash
rm sibling
