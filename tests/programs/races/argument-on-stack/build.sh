#!/bin/sh
set -eu
S=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
gcc -O1 -g -static -pthread "$S/greeter.c" -o crash
