#!/bin/sh
set -eu
S=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
g++ -O2 -g "$S/passes.cc" -o crash
