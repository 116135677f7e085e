// A plugin that crashes MariaDB as it is loaded.
#include "chain.h"

__attribute__((constructor)) static void start(void)
{
    exit(dispatch(NULL));
}
