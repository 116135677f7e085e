# shellcheck shell=sh disable=SC2034
# Opens every script of a case. It moves into the work folder, which is the script's argument, and
# sets S to the case's own folder and COMMON to that of the sources which several cases build.
set -eu
S=$(cd "$(dirname "$0")" && pwd)
COMMON=$(cd "$S/../../programs/cases" && pwd)
mkdir -p "$1"
cd "$1"

# Makes ./crash a script of the given lines.
crash_script() {
    printf '%s\n' '#!/bin/sh' "$@" >crash
    chmod +x crash
}

# Makes ./crash start ./prog by way of its dynamic linker.
crash_by_loader() {
    crash_script "exec $(readelf -l prog | sed -n 's/.*interpreter: \(.*\)]/\1/p') ./prog"
}

# Makes ./crash run ./prog under qemu with the given options, and keep the guest's core.
crash_under_qemu() {
    crash_script "$* -seed 1 -s 262144 ./prog" 'mv qemu_prog_*.core core' 'ulimit -c 0' "kill -SEGV \$\$"
}

# Makes the core's NT_FILE a note of no known type, as if from a kernel before 3.7.
drop_file_note() {
    perl -0777 -pi -e 's/ELIFCORE\0/NONECORE\0/ or die' core
}
