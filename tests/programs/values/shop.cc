// A crash with something of each kind for --print to reach.
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <dlfcn.h>
#include <unistd.h>

namespace shop
{
enum class Tier { Basic, Gold };
enum Size { SMALL = 1, LARGE = 4 };

struct Line {
    std::string sku;
    int quantity;
};

struct Tagged {
    virtual ~Tagged() = default;
    long tag = 11;
};

struct Pricer {
    virtual ~Pricer() = default;
    int base = 100;
};

struct Tiered : Tagged, virtual Pricer {
    int discount = 15;
};

struct Order {
    long id = 4711;
    std::string customer = "alice ";
    std::vector<Line> lines = {{"A-1", 2}, {"B-7", 1}};
    std::map<std::string, int> tags = {{"src", 1}, {"two words", 2}};
    std::unordered_map<long, std::string> notes = {{-5, "late"}};
    std::map<Tier, int> by_tier = {{Tier::Gold, 3}};
    std::optional<Line> gift = Line{"G-0", 9};
    std::unique_ptr<Line> spare;
    Pricer *pricer = nullptr;
    unsigned urgent : 1 = 1;
    int delta : 5 = -3;
    short grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
    static int made;
};

int Order::made = 6;
int limit = 50;
const char *greeting = "hello";
thread_local int served = 1;
} // namespace shop

static int count = 100;
static std::atomic<bool> is_waiting;

[[gnu::noinline]] static void wait_for_work(int worker)
{
    shop::served = 20 + worker;
    is_waiting = true;
    for (;;)
        pause();
}

struct Till {
    int drawer = 2;

    [[gnu::noinline]] int total(const shop::Order &order, int *prices, int depth)
    {
        int size = 7 + depth; // a name that the C library's frames have too
        if (depth < 40)
            return total(order, prices, depth + 1) + size;
        abort();
    }
};

int main()
{
    std::thread(wait_for_work, 2).detach();
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_start"))();
    while (!is_waiting)
        usleep(1000);
    shop::Order order;
    shop::Tiered tiered;
    order.pricer = &tiered;
    int prices[4] = {5, 6, 7, 8}, count = ::count + 1;
    void *untyped = &order.lines[1];
    shop::Size box = shop::LARGE;
    return Till().total(order, prices, 0) + count + !untyped + box + shop::limit + *shop::greeting;
}
