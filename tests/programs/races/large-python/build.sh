#!/bin/sh
set -eu
S=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
gcc -O2 -g -shared -fPIC "$S/table.c" -o libtable.so
cp "$S/main.py" crash
chmod +x crash
