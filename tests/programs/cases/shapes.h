#pragma once

namespace draw
{
enum Colour { RED, GREEN, BLUE };

struct Point {
    int x, y;
};

class Canvas
{
  public:
    void fill(Colour colour, bool opaque);
    template <typename Shape> void plot(Shape shape, Colour ink);

  private:
    int *volatile pixels = nullptr;
};
} // namespace draw
