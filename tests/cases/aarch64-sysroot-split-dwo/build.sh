#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
aarch64-linux-gnu-gcc -O2 -g -gsplit-dwarf "$COMMON/tail.c" -o prog
crash_under_qemu qemu-aarch64 -L /usr/aarch64-linux-gnu
