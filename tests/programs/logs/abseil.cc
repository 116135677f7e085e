// Dies under Abseil's failure handler.
#include "chain.h"

#include <absl/debugging/failure_signal_handler.h>

int main()
{
    absl::InstallFailureSignalHandler({});
    return dispatch(nullptr) + 1;
}
