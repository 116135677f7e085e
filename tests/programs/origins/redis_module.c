// A module of Redis, in which one client's command leaves a NULL for another's to find.
#include <stddef.h>
#include <string.h>

typedef int command(void *context, void **words, int count);

static int (*create_command)(void *, const char *, command *, const char *, int, int, int);
static void (*set_attributes)(void *, const char *, int, int);
static const char *(*text_of)(void *, size_t *);
static int (*reply)(void *, long long);

static const struct plan {
    const char *name;
    int quota;
} plans[] = {{"free", 10}, {"paid", 1000}};
const struct plan *chosen = plans;

__attribute__((noinline)) const struct plan *find_plan(const char *name)
{
    for (size_t i = 0; i < 2; i++)
        if (strcmp(plans[i].name, name) == 0) // origin
            return &plans[i];                 // origin
    return NULL;                              // origin
} // origin

static int choose(void *context, void **words, int count)
{
    chosen = find_plan(text_of(words[1], NULL));
    return reply(context, 1);
}

static int quota(void *context, void **words, int count)
{
    return reply(context, chosen->quota);
}

int RedisModule_OnLoad(void *context, void **words, int count)
{
    int (*find)(const char *, void *) = *(int (**)(const char *, void *))context;
    find("RedisModule_CreateCommand", &create_command);
    find("RedisModule_SetModuleAttribs", &set_attributes);
    find("RedisModule_StringPtrLen", &text_of);
    find("RedisModule_ReplyWithLongLong", &reply);
    set_attributes(context, "plans", 1, 1);
    return create_command(context, "plan.choose", choose, "", 0, 0, 0) ||
           create_command(context, "plan.quota", quota, "", 0, 0, 0);
}
