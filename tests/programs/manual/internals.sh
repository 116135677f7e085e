# shellcheck shell=bash
demo_compiler
dump_core ./compiler count cuont
mkdir in
printf 'count\ncuont\ntitle\n' >in/names
