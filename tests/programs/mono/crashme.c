// Without headers, so that a build for i386 needs no 32-bit libc.
void abort(void);

int crash_abort(int code)
{
    if (code)
        abort();
    return code;
}

int crash_segv(volatile int *p, int v)
{
    *p = v;
    return v;
}

int call_back(int (*cb)(int), int n)
{
    return cb(n) + 1;
}
