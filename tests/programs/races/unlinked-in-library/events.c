#include <stdlib.h>

struct listener {
    void (*call)(void);
    struct listener *next;
};
static struct listener *listeners;

void subscribe(void (*call)(void))
{
    struct listener *listener = malloc(sizeof *listener);
    *listener = (struct listener){call, listeners};
    listeners = listener;
}

void unsubscribe(void)
{
    struct listener *first = listeners;
    listeners = first->next;
    free(first);
}

void notify_all(void)
{
    for (struct listener *each = listeners; each; each = each->next)
        each->call();
}
