#!/bin/sh
set -eu
S=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
clang++ -O0 -g -pthread "$S/locale.cc" -o crash
