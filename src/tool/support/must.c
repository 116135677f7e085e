#include "tool/support/must.h"

#include "tool/support/say.h"

#include <stdlib.h>

static int own_failure_status = 2;

void set_own_failure_status(int status)
{
    own_failure_status = status;
}

void exit_with_own_failure(void)
{
    exit(own_failure_status);
}

void die_out_of_memory(void)
{
    say("out of memory");
    exit_with_own_failure();
}
