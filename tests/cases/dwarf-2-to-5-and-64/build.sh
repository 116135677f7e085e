#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
for v in 2 3 4 5; do gcc -fno-pie -g -gdwarf-$v -gstrict-dwarf -c "$S/v$v.c"; done
gcc -fno-pie -g -gdwarf-5 -gdwarf64 -gno-as-loc-support -c "$S/v64.c"
gcc -no-pie v2.o v3.o v64.o v4.o v5.o -o crash
objcopy --compress-debug-sections=zlib-gnu crash
rm -f ./*.o
