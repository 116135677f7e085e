#include <stdexcept>

extern "C" void plugin_work(int job)
{
    if (job > 10)
        throw std::out_of_range("no such job"); //@ plugin_work
}
