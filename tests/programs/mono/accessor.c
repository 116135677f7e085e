// Looks like a Mono that has not started.
void abort(void);

static void *volatile root_domain;

void *mono_get_root_domain(void)
{
    return root_domain;
}

void _start(void)
{
    root_domain = 0; // a page that was never written is in no core
    abort();
}
