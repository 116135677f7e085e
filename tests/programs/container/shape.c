#include <stddef.h>

#ifndef VERSION
#define VERSION "1.0.0"
#define CHECKS 0
#endif

struct shape {
    int width, height;
};

const char shape_version[] = "libshape version " VERSION;

int shape_area(const struct shape *shape);

int shape_area(const struct shape *shape)
{
    if (CHECKS && shape == NULL)
        return 0;
    return shape->height;
}
