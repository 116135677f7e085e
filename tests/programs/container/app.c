// Crashes inside its library, if that is the version with the bug.
#include <stdio.h>

struct shape;
int shape_area(const struct shape *shape);

int main(void)
{
    printf("area %d\n", shape_area(NULL));
    return 0;
}
