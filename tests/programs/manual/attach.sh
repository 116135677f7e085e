# shellcheck shell=bash
compile manual/bank.c -pthread
./bank &
echo $! >bank.pid
until [ "$(cat /proc/$!/task/*/status | grep -c '^State:.S')" = 2 ]; do sleep 0.01; done
