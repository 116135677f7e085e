// A module that crashes Redis as it is loaded.
#include "chain.h"

int RedisModule_OnLoad(void)
{
    return dispatch(NULL) + 1;
}
