#include "tool/support/must.h"

#include "engine/base/exhaustion.h"
#include "engine/base/writer.h"
#include "tool/support/say.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

static int own_failure_status = 2;

void set_own_failure_status(int status)
{
    own_failure_status = status;
}

void exit_with_own_failure(void)
{
    exit(own_failure_status);
}

void die_out_of(int code)
{
    static const struct {
        int code;
        const char *option;
        int resource;
        rlim_t unit;
    } limits[] = {
        {ENOMEM, "-v", RLIMIT_AS, 1024},
        {ENOMEM, "-d", RLIMIT_DATA, 1024},
        {EMFILE, "-n", RLIMIT_NOFILE, 1},
    };
    char text[128];
    struct writer named = writer_to_buffer(text, sizeof text);
    message_write(&named, exhausted_resource(code));
    struct rlimit limit;
    for (size_t i = 0; i < COUNT(limits); i++)
        if (code == limits[i].code && getrlimit(limits[i].resource, &limit) == 0 &&
            limit.rlim_cur != RLIM_INFINITY)
            writer_printf(&named, "; ulimit %s is %llu", limits[i].option,
                          (unsigned long long)(limit.rlim_cur / limits[i].unit));
    say("out of %s", writer_text(&named));
    exit_with_own_failure();
}

void die_out_of_memory(void)
{
    die_out_of(ENOMEM);
}
