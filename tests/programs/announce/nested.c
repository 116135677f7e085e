// GCC 12 gives up in force_constant_size.
void pass_on(int n)
{
    struct row {
        int cells[n];
    } row;
    struct row get(void)
    {
        return row;
    }
    void put(struct row given)
    {
    }
    put(get());
}
