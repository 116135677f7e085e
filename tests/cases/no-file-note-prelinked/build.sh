#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g -fPIC -shared -Wl,-Ttext-segment=0x3000000000 "$COMMON/lib.c" -o libpart.so
gcc -O2 -g -fno-pie -no-pie "$COMMON/host.c" -L. -lpart -Wl,-rpath,"$PWD" -o crash
