// A fault at a function's first instruction, under calls that each fill the end of their line.
// Built with -O1, neither the byte before the fault nor the one after a call has the right line.
#include <stdlib.h>

#ifndef AT_THE_BOTTOM
#define AT_THE_BOTTOM() (*missing)
#endif
#define STEP __attribute__((noipa)) static

STEP int count_rows(volatile int *missing)
{
    return AT_THE_BOTTOM(); // count_rows
}

STEP int load_tablet(int *missing)
{
    count_rows(missing); // load_tablet
    return 1;
}

STEP int run_task(int *missing)
{
    load_tablet(missing); // run_task
    return 2;
}

STEP int dispatch(int *missing)
{
    run_task(missing); // dispatch
    return 3;
}
