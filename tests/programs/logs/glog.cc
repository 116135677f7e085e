// Dies under glog's failure handler, or with an argument by a failed CHECK.
#include "chain.h"

#include <glog/logging.h>

STEP void check(int count)
{
    CHECK_EQ(count, 1); // check
}

int main(int count, char **arguments)
{
    google::InitGoogleLogging(arguments[0]);
    google::InstallFailureSignalHandler();
    check(count);
    return dispatch(nullptr) + 1;
}
