// Built twice, under two names, so that two files have a static of one name.
#ifndef RETRIES
#define RETRIES 0
#endif
static int retries = RETRIES;

__attribute__((used)) static int *keep(void)
{
    return &retries;
}
