#!/usr/bin/python3 -S
import ctypes
import threading
import time

table = ctypes.CDLL("./libtable.so")
table.table_reset(4)


def resize() -> None:
    for _ in range(3):
        time.sleep(0.0031)
        table.table_reset(4)


resizer = threading.Thread(target=resize)
resizer.start()
for turn in range(6):
    time.sleep(0.0019)
    print(sorted(str(n) for n in range(turn)), table.table_sum())
resizer.join()
