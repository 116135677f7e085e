// Clang's back end gives up, when there is no frame pointer.
register long frame asm("rbp");

long read_frame(void)
{
    return frame;
}
