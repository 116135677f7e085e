// Crashes in libvictim.so, or with LIBRARY defined is that library.
#include <stddef.h>

int depth_of(const int *node, int level);

#ifdef LIBRARY
int depth_of(const int *node, int level)
{
    return *node + level;
}
#else
int main(void)
{
    return depth_of(NULL, 7);
}
#endif
