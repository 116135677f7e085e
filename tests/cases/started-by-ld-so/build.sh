#!/bin/sh
# shellcheck source=tests/programs/cases/prelude.sh
. "$(dirname "$0")/../../programs/cases/prelude.sh"
gcc -O2 -g "$COMMON/chain.c" -o prog
loader=$(readelf -l prog | sed -n 's/.*interpreter: \(.*\)]/\1/p')
printf '#!/bin/sh\nexec %s ./prog\n' "$loader" > crash
chmod +x crash
