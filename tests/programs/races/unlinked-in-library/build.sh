#!/bin/sh
set -eu
S=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
gcc -O2 -g -shared -fPIC "$S/events.c" -o libevents.so
gcc -O2 -g -pthread "$S/app.c" -L. -levents -Wl,-rpath,"$PWD" -o app
printf '#!/bin/sh\necho starting\n./app | cat\n' >crash
chmod +x crash
