#include "engine/base/exhaustion.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_int noted;
static void (*tell)(void);

void exhaustion_note(int code)
{
    if (code != ENOMEM && code != EMFILE && code != ENFILE)
        return;
    noted = code;
    if (tell)
        tell();
    errno = code;
}

int exhaustion_take(void)
{
    return atomic_exchange(&noted, 0);
}

const struct message *exhausted_resource(int code)
{
    if (code == ENOMEM)
        return PHRASE("resource-memory", "memory");
    return code ? PHRASE("resource-descriptors", "file descriptors") : NULL;
}

void exhaustion_set_listener(void (*listener)(void))
{
    tell = listener;
}
