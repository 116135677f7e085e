// Damages the container that its argument names, and aborts in a function that is given it.
#include <cstdlib>
#include <cstring>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#ifdef _LIBCPP_VERSION
constexpr int root_slot = 1;
#else
constexpr int root_slot = 2;
#endif

struct Cart {
    std::vector<int> vector = {1, 2, 3};
    std::list<int> list = {1, 2, 3, 4};
    std::forward_list<int> chain = {1, 2, 3};
    std::map<int, int> map = {{1, 1}, {2, 2}, {3, 3}};
    std::unordered_map<int, int> table = {{1, 1}, {2, 2}};
    std::deque<int> deque = {1, 2};
    std::string string = "a string that is too long to lie in the object";
};

template <class T> static void **words(T &object)
{
    return reinterpret_cast<void **>(&object);
}

// Both libraries put a list node's links before its element.
static void **node_of(int &element, int links)
{
    return reinterpret_cast<void **>(&element) - links;
}

[[gnu::noinline]] void check_out(Cart &cart)
{
    asm volatile("" : : "r"(&cart) : "memory");
    abort();
    std::vector<int> later = cart.vector;
}

struct Half {
    int first = (abort(), 1);
    std::vector<int> second;
};

int main(int, char **argv)
{
    Cart cart;
    std::string how = argv[1];
    if (how == "huge-vector")
        words(cart.vector)[1] = words(cart.vector)[2] = (char *)cart.vector.data() + (4UL << 60);
    if (how == "backward-vector")
        words(cart.vector)[1] = nullptr;
    if (how == "wild-vector")
        memset(words(cart.vector), 0x41, sizeof cart.vector),
            words(cart.vector)[1] = words(cart.vector)[2] = (char *)words(cart.vector)[0] + 8;
    if (how == "ring-list")
        node_of(cart.list.back(), 2)[0] = node_of(cart.list.back(), 2)[1] =
            node_of(cart.list.front(), 2);
    if (how == "huge-list")
        words(cart.list)[2] = (void *)(1UL << 60);
    if (how == "long-list")
        words(cart.list)[2] = (void *)9;
    if (how == "ring-chain")
        *node_of(*std::next(cart.chain.begin(), 2), 1) = node_of(cart.chain.front(), 1);
    if (how == "wild-chain")
        *node_of(cart.chain.front(), 1) = (void *)0x4141414140;
    if (how == "ring-map") {
        void **root = *reinterpret_cast<void ***>(words(cart.map) + root_slot);
        root[1] = root[2] = root[3] = root;
    }
    if (how == "huge-table")
        words(cart.table)[3] = (void *)(1UL << 60);
    if (how == "wild-deque")
        memset(words(cart.deque), 0x41, sizeof cart.deque / 2);
    if (how == "huge-string")
        words(cart.string)[1] = (void *)(1UL << 60);
    if (how == "half-built")
        new (memset(malloc(sizeof(Half)), 0x5b, sizeof(Half) - 8)) Half;
    check_out(cart);
}
