#include "shapes.h"

int total_area(const Shape *shapes, int count)
{
    int total = 0;
    for (int i = 0; i < count; i++)
        total += largest(shapes[i].area(), shapes[i].perimeter());
    return total;
}
