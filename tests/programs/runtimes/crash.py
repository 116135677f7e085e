"""Faults under a lambda that native code calls, while another thread sleeps."""

import ctypes
import sys
import threading
import time


def sleeper(seconds):
    time.sleep(seconds)


def inner(address, label):
    return ctypes.string_at(address)


def middle(count):
    return sorted([count], key=lambda n: inner(16, "boom"))


def outer():
    return middle(42)


thread = threading.Thread(target=sleeper, args=(600,), daemon=True)
thread.start()
while sys._current_frames()[thread.ident].f_code is not sleeper.__code__:
    time.sleep(0.001)
outer()
