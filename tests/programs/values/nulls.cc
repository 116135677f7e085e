// Each way goes through one NULL or empty pointer, beside others that are innocent.
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#define APART [[gnu::noinline]] int

struct Customer {
    long id;
    int tier;
};

struct Order {
    long id = 2;
    std::string note = "alice ";
    std::shared_ptr<Customer> customer;
    std::vector<int> lines;
    Order *next = nullptr;
    const char *label = nullptr;
};

struct Account {
    long id;
    std::unordered_map<std::string, int> limits;
};

struct Shape {
    virtual int area() = 0;
};

int spent = 40;

APART smart(const Order &order, int scale)
{
    return scale * order.customer->tier + spent;
}

APART moved_from(std::unique_ptr<Customer> &owner)
{
    return owner->tier;
}

APART in_container(Account *account)
{
    return static_cast<int>(account->limits.size());
}

APART in_libc(const char *prefix, const char *text)
{
    return static_cast<int>(strlen(text)) + (prefix ? 1 : 0) + *text;
}

APART member_in_libc(Order *order)
{
    return static_cast<int>(strlen(order->label)) + static_cast<int>(order->id);
}

APART chain(Order *order)
{
    return static_cast<int>(order->next->next->id);
}

APART empty_vector(Order &order, int i)
{
    return order.lines[i];
}

APART element(std::vector<Customer *> &customers, int i)
{
    return customers[i]->tier;
}

APART guarded(Customer *checked, Customer *(*find)())
{
    return (checked && checked->tier) || find()->tier;
}

APART virtual_call(Shape *shape)
{
    return shape->area() + 1;
}

template <class T> static T opaque(T value)
{
    asm volatile("" : "+r"(value) : : "memory");
    return value;
}

int main(int, char **argv)
{
    std::string way = argv[1];
    Order order, second;
    Customer customer = {1, 2};
    std::unique_ptr<Customer> owner;
    std::vector<Customer *> customers = {&customer, nullptr};
    order.next = &second;
    opaque(&order), opaque(&owner), opaque(&customers), opaque(&spent);
    if (way == "smart")
        return smart(order, opaque(3));
    if (way == "moved_from")
        return moved_from(owner);
    if (way == "in_container")
        return in_container(opaque<Account *>(nullptr));
    if (way == "in_libc")
        return in_libc(opaque<char *>(nullptr), opaque<char *>(nullptr));
    if (way == "member_in_libc")
        return member_in_libc(opaque(&order));
    if (way == "chain")
        return chain(opaque(&order));
    if (way == "empty_vector")
        return empty_vector(order, opaque(1));
    if (way == "element")
        return element(customers, opaque(1));
    if (way == "guarded")
        return guarded(opaque<Customer *>(nullptr),
                       opaque(+[]() -> Customer * { return nullptr; }));
    return virtual_call(opaque<Shape *>(nullptr));
}
