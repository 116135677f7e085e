// A small C++ program that crashes with containers of the size that its argument gives.
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct Customer {
    int tier;
};

struct Order {
    std::string note = "alice ";
    std::shared_ptr<Customer> customer;
    std::vector<int> vector;
    std::list<int> list;
    std::map<int, int> map;
    std::unordered_map<int, int> table;
};

[[gnu::noinline]] int rate(const Order &order)
{
    return order.customer->tier + static_cast<int>(order.vector.size());
}

int main(int, char **argv)
{
    Order order;
    for (int i = 0, count = atoi(argv[1]); i < count; i++) {
        order.vector.push_back(i);
        order.list.push_back(i);
        order.map.emplace_hint(order.map.end(), i, i);
        order.table[i] = i;
    }
    asm volatile("" : : "r"(&order) : "memory");
    return rate(order);
}
