// Exceptions whose stack is gone by the time they end the process, and threads left joinable.
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>

#define APART __attribute__((noinline))

static const char *way;
static bool is(const char *name) { return strcmp(way, name) == 0; }

APART int parse(const char *key)
{
    if (*key)
        throw std::out_of_range(key);
    return 0;
}

APART int validate(const char *key)
{
    std::string copy = std::string(40, ' ') + key;
    return parse(key) + copy.size();
}

APART void flush() noexcept
{
    std::string note(40, ' ');
    validate("quantity");
}

struct Closer {
    APART ~Closer() { validate("closing"); }
};

APART void survive(long times)
{
    for (long i = 0; i < times; i++)
        try {
            if (*way)
                throw std::out_of_range("harmless");
        } catch (const std::exception &) {
            if (i == times - 1 && is("busy"))
                throw;
        }
}

APART void forget_thread()
{
    std::thread worker([] {});
    if (is("thread-assigned"))
        worker = std::thread([] {});
    if (is("thread-passed")) {
        validate("passing");
        worker.join();
    }
}

int main(int argc, char **argv)
{
    way = argv[1];
    survive(argc > 2 ? atol(argv[2]) : 0);
    if (is("own-sigtrap")) {
        signal(SIGTRAP, [](int) {});
        std::thread([] {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, nullptr);
            survive(1);
        }).join();
        raise(SIGTRAP);
    }
    if (is("noexcept"))
        flush();
    if (is("destructor"))
        Closer();
    if (is("future"))
        std::async(std::launch::async, validate, "later").get();
    if (is("plain"))
        validate("plain");
    if (is("made"))
        std::rethrow_exception(std::make_exception_ptr(std::out_of_range("made")));
    if (is("thread") || is("thread-assigned"))
        forget_thread();
    try {
        if (is("thread-passed"))
            forget_thread();
        if (is("again") || is("thread-in-catch") || is("terminate-in-catch"))
            validate("first");
    } catch (...) {
        if (is("again"))
            throw;
        if (is("thread-in-catch"))
            forget_thread();
        std::terminate();
    }
    return 0;
}
