// Clang's back end gives up on reading rbp where there is no frame pointer. That code is reached
// only through std::function and std::for_each.
#include <algorithm>
#include <functional>
#include <list>
#include <memory>

register unsigned long frame_pointer asm("rbp");

namespace tracing {
struct Span {
    unsigned long frame;
    std::shared_ptr<Span> parent;
};

template <class Spans> void stamp(Spans &spans)
{
    std::function<void(Span &)> mark = [](auto &span) { span.frame = frame_pointer; };
    std::for_each(spans.begin(), spans.end(), mark);
}

unsigned long newest_frame(std::list<Span> spans)
{
    stamp(spans);
    return spans.back().frame;
}
}
