// Dies inside libstdc++, under templates, a lambda and a virtual call.
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace shop {

enum class Size { small, large };

struct Item {
    const std::string *name;
    double price;
};

struct Ledger {
    virtual ~Ledger() = default;
    virtual void enter(const Item &item, Size size, bool paid) = 0;
};

namespace {
struct Totals : Ledger {
    std::map<std::string, double> by_name;
    void enter(const Item &item, Size size, bool paid) override
    {
        std::string key = size == Size::large ? "large " : "small ";
        key.append(*item.name);
        by_name[key] += paid ? item.price : 0;
    }
};
} // namespace

template <typename Visit> __attribute__((noinline)) void each(std::vector<Item> &items, Visit visit)
{
    std::for_each(items.begin(), items.end(), std::function<void(const Item &)>(visit));
}

} // namespace shop

int main(int argc, char **)
{
    std::string tea = "tea";
    const char *stale[4] = {reinterpret_cast<const char *>(16), reinterpret_cast<const char *>(5)};
    std::vector<shop::Item> items = {{&tea, 2.5}, {reinterpret_cast<std::string *>(stale), 4}};
    shop::Totals totals;
    shop::Ledger *volatile ledger = &totals;
    shop::each(items, [&](const shop::Item &item) { ledger->enter(item, shop::Size::large, argc); });
}
