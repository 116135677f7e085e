/* Uses libcalc. */
#include <stddef.h>

int calc_fold(int *terms);

int main(void)
{
    return calc_fold(NULL);
}
