# shellcheck shell=bash
demo_compiler
dump_core ./compiler count cuont
