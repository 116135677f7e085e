// Throws and catches as many exceptions as its argument says.
#include <cstdlib>
#include <stdexcept>

int main(int, char **argv)
{
    for (long left = atol(argv[1]); left > 0; left--)
        try {
            throw std::runtime_error("harmless");
        } catch (const std::exception &) {
        }
}
