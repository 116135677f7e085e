#include "engine/base/shortage.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

static _Atomic(const char *) lacking;
static void (*tell)(void);

void shortage_note(int code)
{
    if (code != ENOMEM && code != EMFILE && code != ENFILE)
        return;
    lacking = code == ENOMEM ? "memory" : "file descriptors";
    if (tell)
        tell();
    errno = code;
}

const char *shortage_take(void)
{
    return atomic_exchange(&lacking, NULL);
}

void shortage_set_listener(void (*listener)(void))
{
    tell = listener;
}
