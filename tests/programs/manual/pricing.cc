#include <map>
#include <memory>
#include <string>
#include <vector>

struct Customer { int tier; };
struct Line { std::string sku; int qty; };
struct Order {
    int id;
    std::shared_ptr<Customer> customer;
    std::vector<Line> lines;
    std::map<std::string, std::string> tags;
};

int rate(const Order &order, int cap)
{
    return std::min(cap, order.customer->tier);
}

int main()
{
    std::vector<Order> orders = {{2, nullptr, {{"A-1", 2}}, {{"src", "web"}}}};
    return rate(orders[0], 50);
}
