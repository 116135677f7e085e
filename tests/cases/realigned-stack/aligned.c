volatile int calls;
int *volatile target;

__attribute__((noipa)) void store(char *block, char *grown, int n)
{
    *target = n + *block + *grown; //@ store n=42
}

// Its last argument is on the stack, so it must keep a pointer to the frame that it came with.
__attribute__((noipa)) void spread(int size, int b, int c, int d, int e, int f, int last)
{
    _Alignas(128) char block[128] = {0};
    char *grown = __builtin_alloca(size);
    *grown = (char)(b + c + d + e + f);
    store(block, grown, last + 1); //@ spread last=41
    calls++;
}

int main(void)
{
    spread(1000 + calls, 2, 3, 4, 5, 6, 41); //@ main
    return calls;
}
