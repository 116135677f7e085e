#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <thread>

struct Catalog {
    std::map<std::string, std::string> *texts = nullptr;
};
static Catalog *catalog;
static std::mutex making;

static Catalog &instance()
{
    if (!catalog) {
        std::lock_guard<std::mutex> hold(making);
        if (!catalog) {
            catalog = new Catalog;
            catalog->texts = new std::map<std::string, std::string>{{"yes", "oui"}};
        }
    }
    return *catalog;
}

static void lookup(int delay)
{
    std::this_thread::sleep_for(std::chrono::milliseconds(delay));
    instance().texts->at("yes");
}

int main()
{
    std::thread first(lookup, 1), second(lookup, 9);
    first.join();
    second.join();
}
