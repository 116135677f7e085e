# shellcheck shell=bash
compile manual/poll.c
compile manual/greet.c
