// Inlining, templates, lambdas and functions that two units both define. Build it with other.cc.
#include "shapes.h"

int shape_count = 3;

static int scaled(const Shape &shape, int factor)
{
    auto grow = [factor](int side) __attribute__((noinline))
    {
        return side * factor + 1;
    };
    return grow(shape.area()) + largest(shape.width, factor);
}

int main(int argc, char **argv)
{
    Shape shape{argc, argc + shape_count};
    return scaled(shape, argc) + total_area(&shape, argc) == 0;
}
