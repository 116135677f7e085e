// libFuzzer's way in. INQUEST_FUZZ_TARGET names the target.
#include "fuzz/target.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static fuzz_target *target;
    if (!target)
        target = target_named(getenv("INQUEST_FUZZ_TARGET"));
    require(target, "INQUEST_FUZZ_TARGET names no target");
    target_run(target, (struct bytes){data, size});
    return 0;
}
