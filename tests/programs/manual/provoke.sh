# shellcheck shell=bash disable=SC2154
cc -O2 -g -pthread "$programs"/races/check-then-use/status.c -o status
cc -O2 -g -pthread "$programs"/races/mended-check-then-use/status.c -o status-fixed
