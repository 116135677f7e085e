# shellcheck shell=bash
compile manual/tree.c
dump_core ./tree
