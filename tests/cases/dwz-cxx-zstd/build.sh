#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
g++ -O0 -g "$COMMON/shapes.cc" -o crash
g++ -O1 -g "$COMMON/shapes.cc" -o sibling
dwz -m common.dwz -M "$PWD/common.dwz" crash sibling
mkdir .debug
objcopy --only-keep-debug --compress-debug-sections=zstd crash .debug/crash.debug
objcopy --strip-all --add-gnu-debuglink=.debug/crash.debug crash
rm sibling
