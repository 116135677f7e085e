#include <cstdlib>
#include <optional>
#include <vector>

int main(int argc, char **argv)
{
    if (*argv[1] == 'v')
        return std::vector<int>(2)[argc + 7];
    if (*argv[1] == 'o')
        return *std::optional<int>();
    abort();
}
