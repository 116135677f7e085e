# shellcheck shell=bash
compile servers/master.c
printf '!' | dump_core ./master
