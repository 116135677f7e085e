#include "tool/support/must.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/say.h"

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

void die_out_of(const char *lacking)
{
    static const struct {
        const char *lacking, *option;
        int resource;
        rlim_t unit;
    } limits[] = {
        {"memory", "-v", RLIMIT_AS, 1024},
        {"memory", "-d", RLIMIT_DATA, 1024},
        {"file descriptors", "-n", RLIMIT_NOFILE, 1},
    };
    char text[128];
    struct writer named = writer_to_buffer(text, sizeof text);
    struct rlimit limit;
    for (size_t i = 0; i < COUNT(limits); i++)
        if (text_equal(lacking, limits[i].lacking) && getrlimit(limits[i].resource, &limit) == 0 &&
            limit.rlim_cur != RLIM_INFINITY)
            writer_printf(&named, "; ulimit %s is %llu", limits[i].option,
                          (unsigned long long)(limit.rlim_cur / limits[i].unit));
    say("out of %s%s", lacking, writer_text(&named));
    exit_with_own_failure();
}

void die_out_of_memory(void)
{
    die_out_of("memory");
}
