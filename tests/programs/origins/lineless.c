// A library with no debug info, and with -DCALLER the program that trusts it.
const char *find(const char *key);

#ifdef CALLER
int main(int argc, char **argv)
{
    const char *found = find(argv[0]); // origin
    return *found;
}
#else
const char *find(const char *key)
{
    return *key == 'x' ? "found" : 0;
}
#endif
