#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
g++ -O0 -g -gdwarf-4 -fdebug-types-section "$COMMON/shapes.cc" -o crash
