// Crashes in a lambda, or in a coroutine.
#include <coroutine>
#include <string>

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return {};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
};

Task fetch(std::string url, int *tier)
{
    co_await std::suspend_never{};
    *tier = static_cast<int>(url.size());
}

int main(int, char **argv)
{
    std::string user = "alice";
    int *volatile nowhere = nullptr, *hits = nowhere, limit = 3;
    auto on_request = [ user, hits, &limit ](int extra) __attribute__((noinline))
    {
        return *hits + static_cast<int>(user.size()) + limit + extra;
    };
    if (*argv[1] == 'l')
        return on_request(argv[1][1]);
    fetch("https://billing/v1", hits);
}
