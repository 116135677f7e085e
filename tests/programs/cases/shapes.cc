#include "shapes.h"

volatile int calls;

template <typename Shape> __attribute__((noinline)) void draw::Canvas::plot(Shape shape, Colour ink)
{
    pixels[shape.x] = ink; //@ draw::Canvas::plot ink=draw::BLUE
}

__attribute__((noinline)) void draw::Canvas::fill(Colour colour, bool opaque)
{
    plot(Point{0, opaque}, BLUE); //@ draw::Canvas::fill colour=draw::GREEN opaque=true
    calls++;
}

int main()
{
    draw::Canvas().fill(draw::GREEN, true); //@ main
    return calls;
}
