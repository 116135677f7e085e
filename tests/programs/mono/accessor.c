// Looks like a Mono that has not started.
void abort(void);

static void *volatile root_domain;

void *mono_get_root_domain(void)
{
    return root_domain;
}

void _start(void)
{
    abort();
}
