#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct Tagged {
    virtual ~Tagged() = default;
    long tag = 0;
};
struct Late : Tagged, std::logic_error {
    Late() : std::logic_error("too late") {}
};
struct Own : std::exception {
    const char *what() const noexcept override { return "its own words"; }
};

struct Shared : virtual std::logic_error {
    Shared() : std::logic_error("through a virtual base") {}
};
struct Kept : std::exception {
    std::string text = "words that are kept in a member";
    const char *what() const noexcept override { return text.c_str(); }
};

static void promise() noexcept
{
    std::vector<int>().at(3);
}

int main(int, char **argv)
{
    std::string way = argv[1];
    if (way == "second-base")
        throw Late();
    if (way == "own-what")
        throw Own();
    if (way == "virtual-base")
        throw Shared();
    if (way == "member")
        throw Kept();
    if (way == "index")
        return std::vector<int>(way.size())[9];
    if (way == "memory")
        throw std::bad_alloc();
    if (way == "number")
        throw 42;
    if (way == "text")
        throw "plain text";
    if (way == "noexcept")
        promise();
    if (way == "rethrown")
        std::rethrow_exception(std::make_exception_ptr(std::runtime_error("kept for later")));
    if (way == "thread")
        std::thread([] { throw std::runtime_error("in a thread"); }).join();
    std::terminate();
}
