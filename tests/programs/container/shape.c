#include <stddef.h>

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
