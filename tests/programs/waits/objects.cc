// The same for C++'s locks. With a second argument each has its innocent twin.
#include <chrono>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <shared_mutex>
#include <string>
#include <thread>

#define KEPT __attribute__((noinline))

struct Service {
    std::shared_mutex config_lock;
    std::mutex state_lock;
    std::once_flag started;
};

static pthread_barrier_t both;
static bool innocent;
static std::mutex registry_lock;

KEPT static void rest()
{
    for (;;)
        std::this_thread::sleep_for(std::chrono::hours(1));
}

// Once both threads have got this far, the twin's sleeps where the other's takes the lock.
KEPT static void meet_and_take(std::mutex &mutex)
{
    pthread_barrier_wait(&both);
    if (!innocent)
        mutex.lock();
    rest();
}

KEPT static void written()
{
    Service s;
    std::lock_guard<std::mutex> state(s.state_lock);
    std::thread other([&] {
        std::unique_lock<std::shared_mutex> writing(s.config_lock);
        meet_and_take(s.state_lock);
    });
    pthread_barrier_wait(&both);
    std::shared_lock<std::shared_mutex> reading(s.config_lock);
    other.join();
}

// A third thread could go on, so only the reader's own lock tells who holds it.
KEPT static void read()
{
    auto s = std::make_unique<Service>();
    std::lock_guard<std::mutex> state(s->state_lock);
    std::thread idle(rest), other([&] {
        std::shared_lock<std::shared_mutex> reading(s->config_lock);
        meet_and_take(s->state_lock);
    });
    pthread_barrier_wait(&both);
    std::unique_lock<std::shared_mutex> writing(s->config_lock);
    other.join();
}

KEPT static void call_once()
{
    static Service s;
    std::lock_guard<std::mutex> state(s.state_lock);
    std::thread other([] { std::call_once(s.started, [] { meet_and_take(s.state_lock); }); });
    pthread_barrier_wait(&both);
    std::call_once(s.started, [] {});
    other.join();
}

struct Registry {
    Registry()
    {
        meet_and_take(registry_lock);
    }
};

static Registry &registry()
{
    static Registry instance;
    return instance;
}

KEPT static void guarded()
{
    std::lock_guard<std::mutex> held(registry_lock);
    std::thread other([] { registry(); });
    pthread_barrier_wait(&both);
    registry();
    other.join();
}

KEPT static int pool_size()
{
    static int size = (std::thread([] { innocent ? rest() : (void)pool_size(); }).join(), 4);
    return size;
}

int main(int argc, char **argv)
{
    std::string way = argv[1];
    innocent = argc > 2;
    pthread_barrier_init(&both, nullptr, 2);
    if (way == "written")
        written();
    if (way == "read")
        read();
    if (way == "call_once")
        call_once();
    if (way == "guarded")
        guarded();
    return pool_size();
}
