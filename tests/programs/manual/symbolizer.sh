# shellcheck shell=bash
demo_compiler
ln -s "$ROOT/build" .
