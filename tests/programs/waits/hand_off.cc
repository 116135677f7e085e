// Plain mutexes that serve as semaphores. With a second argument the thread that could go on locks
// the mutex before it unlocks it, as usual, and so the others are deadlocked.
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>
#include <unistd.h>

#define KEPT __attribute__((noinline))

struct channel {
    long sent;
    std::mutex other, ready;
    std::condition_variable changed;
};
static std::mutex gate;
static bool is_deadlock;

KEPT static void wait_twice(std::mutex *mutex)
{
    mutex->lock();
    mutex->lock();
}

KEPT static void open_gate()
{
    sleep(1000);
    gate.unlock();
}

KEPT static void pass_gate()
{
    sleep(1000);
    std::lock_guard<std::mutex> guard(gate);
}

KEPT static void send(channel *c)
{
    {
        std::unique_lock<std::mutex> lock(c->other);
        c->changed.wait_for(lock, std::chrono::hours(1));
    }
    c->ready.unlock();
}

KEPT static void count(channel *c, std::mutex *mutex)
{
    std::unique_lock<std::mutex> lock(*mutex);
    c->sent = 1;
    c->changed.wait_for(lock, std::chrono::hours(1));
}

int main(int argc, char **argv)
{
    is_deadlock = argc > 2;
    channel *c = new channel();
    if (strcmp(argv[1], "member") == 0) {
        std::thread other = is_deadlock ? std::thread(count, c, &c->ready) : std::thread(send, c);
        while (is_deadlock && !__atomic_load_n(&c->sent, __ATOMIC_SEQ_CST))
            usleep(1000);
        wait_twice(&c->ready);
    }
    std::thread other(is_deadlock ? pass_gate : open_gate);
    if (strcmp(argv[1], "global") == 0)
        wait_twice(&gate);
    if (strcmp(argv[1], "joined") == 0) {
        gate.lock();
        std::thread([] { gate.lock(); }).join();
    }
    std::thread([] { gate.lock(); }).join();
    gate.lock();
}
