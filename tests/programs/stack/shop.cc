// An ordinary crash in a thread: under a lambda, a std::function and a standard algorithm.
#include <algorithm>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace shop {
struct Customer {
    std::string name;
    int tier;
};
struct Order {
    int id;
    std::shared_ptr<Customer> customer;
    std::map<std::string, std::string> tags;
};

template <typename Key, typename Rates> struct Tiered {
    Rates rates;
    __attribute__((noinline)) int rate(const Order &order, const Key &region)
    {
        return order.customer->tier + static_cast<int>(rates.count(region));
    }
};

__attribute__((noinline)) int total(const std::vector<Order> &orders, const std::string &region)
{
    Tiered<std::string, std::map<std::string, std::vector<int>>> pricing;
    int sum = 0;
    std::for_each(orders.begin(), orders.end(),
                  [&](const Order &order) { sum += pricing.rate(order, region); });
    return sum;
}
} // namespace shop

int main()
{
    std::vector<shop::Order> orders(2);
    std::mutex turn;
    int sum = 0;
    std::function<void()> job = [&] { sum = shop::total(orders, "north"); };
    std::thread worker([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        job();
    });
    worker.join();
    return sum;
}
