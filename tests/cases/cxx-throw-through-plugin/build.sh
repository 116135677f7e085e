#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
g++ -O1 -g -gsplit-dwarf -fPIC -c "$S/plugin.cc"
g++ -shared plugin.o -o plugin.so
g++ -O0 -g -pthread "$S/pool.cc" -o crash -ldl
