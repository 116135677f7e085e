// Dies under Abseil's failure handler. Its own unwinder finds no frames unless Abseil was built
// with frame pointers, and the packages are not; so it is given glibc's.
#include "chain.h"

#include <absl/debugging/failure_signal_handler.h>
#include <absl/debugging/stacktrace.h>
#include <algorithm>
#include <execinfo.h>

static int unwind(void **pcs, int *sizes, int most, int, const void *, int *dropped)
{
    int count = backtrace(pcs, most);
    std::fill_n(sizes, sizes ? count : 0, 32);
    if (dropped)
        *dropped = 0;
    return count;
}

int main()
{
    absl::SetStackUnwinder(unwind);
    absl::InstallFailureSignalHandler({});
    return dispatch(nullptr) + 1;
}
