# shellcheck shell=bash
compile logs/logger.c -O1 -fno-optimize-sibling-calls
./logger 2>crash.log || true
