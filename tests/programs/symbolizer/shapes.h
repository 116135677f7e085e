#pragma once

template <typename T> __attribute__((noinline)) T largest(T a, T b)
{
    return a > b ? a : b;
}

inline int product(int a, int b)
{
    return a * b;
}

struct Shape {
    int width, height;

    int area() const
    {
        return product(width, height);
    }

    int perimeter() const
    {
        return product(2, width + height);
    }
};

int total_area(const Shape *shapes, int count);
