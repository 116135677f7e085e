// Writes past the end of a vector that is a member of a local.
#include <memory>
#include <vector>

struct Image {
    std::vector<long> pixels = std::vector<long>(5);
    std::unique_ptr<long> scale = std::make_unique<long>(1);
};

int main()
{
    Image image;
    for (int i = 0; i <= 5; i++)
        image.pixels[i] = -1;
    image.scale.reset();
}
