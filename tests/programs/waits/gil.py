"""A call through PyDLL keeps the GIL, and one through CDLL lets it go."""

import ctypes
import sys
import threading
import time

keeping, releasing = ctypes.PyDLL(None), ctypes.CDLL(None)
mutex, rwlock = ctypes.create_string_buffer(64), ctypes.create_string_buffer(64)
has_it = threading.Event()


def hold():
    releasing.pthread_mutex_lock(mutex)
    releasing.pthread_rwlock_wrlock(rwlock)
    has_it.set()
    while True:
        time.sleep(0.01)


def sleep_with_gil():
    keeping.sleep(1000)


threading.Thread(target=hold).start()
has_it.wait()
if sys.argv[1] == "mutex":
    keeping.pthread_mutex_lock(mutex)
elif sys.argv[1] == "rwlock":
    keeping.pthread_rwlock_rdlock(rwlock)
elif sys.argv[1] == "released":
    releasing.pthread_mutex_lock(mutex)
else:
    sleep_with_gil()
