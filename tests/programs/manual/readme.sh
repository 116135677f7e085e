# shellcheck shell=bash
demo_compiler
cp "$ROOT/examples/demo/build.sh" .
