#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
crash_script 'exec perl -e "print unpack q(p), pack q(J), 8"'
