// Prints its stack with Android's libbacktrace, which wrote the lines of tombstones.
#include <backtrace/Backtrace.h>
#include <cstdio>

__attribute__((noipa)) static int print_stack()
{
    Backtrace *trace = Backtrace::Create(BACKTRACE_CURRENT_PROCESS, BACKTRACE_CURRENT_THREAD);
    trace->Unwind(0);
    for (size_t i = 0; i < trace->NumFrames(); i++)
        printf("03-05 10:11:12.345  4100  4100 F DEBUG   :       %s\n",
               trace->FormatFrameData(i).c_str());
    return 0;
}

#define AT_THE_BOTTOM() print_stack() + 1
#include "chain.h"

int main()
{
    return dispatch(nullptr) - 3;
}
