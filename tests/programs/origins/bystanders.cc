// Crashes in which code that a C++ compiler adds or merges lies nearer than the line at fault.
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

struct Shape {
    virtual int sides()
    {
        return 1;
    }
    virtual ~Shape()
    {
    }
};

int port;
std::string host = "web";
std::vector<std::unique_ptr<Shape>> owned;
Shape *volatile seen;
std::map<std::string, Shape *> named;

APART void choose_port()
{
    port = 70000; // origin: thrown
}

APART int check_port()
{
    if (port > 65535)
        throw std::runtime_error("bad port for " + host + ": " + std::to_string(port));
    return 0;
}

APART void prune()
{
    owned.pop_back(); // origin: deleted
}

// clang-format off
APART Shape *find(const std::string &name)
{
    auto found = named.find(name);
    if (found == named.end()) return nullptr; // origin: merged
    return found->second; }
// clang-format on

int main(int, char **argv)
{
    std::string how = argv[1];
    choose_port();
    if (how == "thrown")
        return check_port();
    owned.push_back(std::make_unique<Shape>());
    named["a"] = seen = owned.back().get();
    if (how == "merged")
        return find(how)->sides();
    prune();
    return seen->sides();
}
