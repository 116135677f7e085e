// Built twice, under two names, so that two files have a static of one name.
static int retries = RETRIES;

__attribute__((used)) static int *keep(void)
{
    return &retries;
}
