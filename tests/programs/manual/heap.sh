# shellcheck shell=bash
compile manual/poll.c
