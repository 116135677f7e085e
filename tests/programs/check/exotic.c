/* Holds instructions of two families of processor, so that every processor lacks one of them. */
__attribute__((noipa)) static void exotic(void)
{
    __asm__ volatile("vpperm %%xmm0, %%xmm1, %%xmm2, %%xmm3" ::: "xmm3"); // AMD's XOP
    __asm__ volatile("vpaddd %%zmm0, %%zmm1, %%zmm3" ::: "xmm3");
}

int main(void)
{
    exotic();
    return 0;
}
