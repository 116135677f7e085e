void qsort(void *items, unsigned count, unsigned size, int (*compare)(const void *, const void *));
_Noreturn void exit(int status);

int *volatile weights;
volatile int calls;

static int by_weight(const void *a, const void *b)
{
    return weights[*(const int *)a] - weights[*(const int *)b]; //@ by_weight
}

__attribute__((noipa)) void rank(int count)
{
    int items[] = {2, 0, 1};
    qsort(items, count, sizeof *items, by_weight); //@ rank count=3
    calls++;
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
    rank(3); //@ _start
    exit(0);
}
