#!/bin/sh
set -eu
S=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
GOCACHE="${GOCACHE:-/tmp/inquest-go-cache-$(id -u)}" go build -o crash "$S/client.go"
