// -DHOOK has a default hook, -DCALLER calls it, and the rest is a program that overrides it with a
// function that ignores its last argument and has a bug of its own.
#if defined(HOOK)
HOOK void on_change(const char *name, int flags)
{
}
#endif

#if defined(CALLER)
void on_change(const char *name, int flags);

int change(const char *name)
{
    on_change(name, 1);
    return 1;
}

#elif !defined(HOOK)
int change(const char *name);
static const char **volatile latest;

void on_change(const char *name)
{
    *latest = name;
}

int main(void)
{
    return change("size") + 1;
}
#endif
