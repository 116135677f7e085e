# shellcheck shell=bash
demo_compiler
ln -s "$ROOT/build" .
# shellcheck disable=SC2034 # the page uses it
address=$(inquest run --json -o crash.json -- ./compiler count cuont >&2 ||
    jq -r '.processes[0].threads[0].frames[0].offset' crash.json)
