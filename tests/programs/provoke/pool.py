"""A correct pool of threads, whose work runs outside the interpreter's lock."""

import concurrent.futures
import hashlib
import zlib


def work(size: int) -> bytes:
    return hashlib.sha256(zlib.compress(bytes(range(256)) * size)).digest()


with concurrent.futures.ThreadPoolExecutor(4) as pool:
    assert list(pool.map(work, range(20, 40))) == [work(size) for size in range(20, 40)]
