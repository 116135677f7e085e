// A service that answers requests from a queue. It keeps a pointer into a vector that later grows.
#include <condition_variable>
#include <deque>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

struct Limiter {
    virtual ~Limiter() = default;
    virtual bool admit(size_t bytes) = 0;
};

struct Budget : Limiter {
    size_t left;
    explicit Budget(size_t bytes) : left(bytes) {}
    bool admit(size_t bytes) override { return bytes <= left && (left -= bytes, true); }
};

struct Tenant {
    std::string name;
    std::unique_ptr<Limiter> limiter;
};

class Gateway {
    std::vector<Tenant> tenants;
    std::map<std::string, Tenant *> sessions;

    void enrol(const std::string &name, size_t bytes)
    {
        tenants.push_back({name, std::make_unique<Budget>(bytes)}); // FAULT
    }

    void log_in(const std::string &token, const std::string &name)
    {
        for (Tenant &tenant : tenants)
            if (tenant.name == name)
                sessions[token] = &tenant;
    }

    std::string upload(const std::string &token, size_t bytes)
    {
        auto session = sessions.find(token);
        if (session == sessions.end())
            return "401";
        return session->second->limiter->admit(bytes) ? "200" : "429";
    }

public:
    std::string handle(const std::string &line)
    {
        std::istringstream words(line);
        std::string verb, first, second;
        words >> verb >> first >> second;
        if (verb == "UPLOAD")
            return upload(first, std::stoul(second));
        if (verb == "ENROL")
            enrol(first, std::stoul(second));
        else
            log_in(first, second);
        return "204";
    }
};

int main(int argc, char **argv)
{
    Gateway gateway;
    std::deque<std::string> queue;
    std::mutex lock;
    std::condition_variable changed;
    std::thread worker([&] {
        for (;;) {
            std::unique_lock<std::mutex> held(lock);
            changed.wait(held, [&] { return !queue.empty(); });
            std::string request = std::move(queue.front());
            queue.pop_front();
            held.unlock();
            if (request == "QUIT")
                return;
            std::cout << gateway.handle(request) << std::endl;
        }
    });
    std::ifstream file(argc > 1 ? argv[1] : "/dev/stdin");
    for (std::string line; std::getline(file, line);) {
        std::lock_guard<std::mutex> held(lock);
        queue.push_back(line);
        changed.notify_one();
    }
    worker.join();
}
