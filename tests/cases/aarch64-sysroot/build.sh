#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
mkdir -p root/lib
cp /usr/aarch64-linux-gnu/lib/libc.so.6 /usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1 root/lib
aarch64-linux-gnu-gcc -O2 -g -fPIC -shared "$COMMON/lib.c" -o root/lib/libpart.so
aarch64-linux-gnu-gcc -O2 -g "$COMMON/host.c" -Lroot/lib -lpart -o prog
crash_under_qemu qemu-aarch64 -L root
