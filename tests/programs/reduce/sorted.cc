// The call that the back end gives up on is reached only through std::for_each.
#include <algorithm>
#include <array>

register unsigned long frame asm("rbp");

namespace tracing
{
void stamp(std::array<unsigned long, 4> &frames)
{
    std::for_each(frames.begin(), frames.end(), [](auto &slot) { slot = frame; });
}
} // namespace tracing
