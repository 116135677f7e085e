# shellcheck shell=bash
demo_compiler
compile manual/tree.c
mkdir symbols inbox shipped
cp compiler symbols
strip compiler -o shipped/compiler
report() { ! inquest run --json -o "inbox/$1.json" "${@:2}"; }
report a --redact=names -- shipped/compiler cuont
report b -- shipped/compiler count cuont
report c -- ./compiler titel
report d -- ./tree
