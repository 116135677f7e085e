# shellcheck shell=bash
ln -s "$ROOT/build" .
