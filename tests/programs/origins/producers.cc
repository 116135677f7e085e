// One of four threads queues a job with no handler, through a deque and a map.
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

struct Handler {
    int weight;
};

struct Job {
    int id;
    const Handler *handler;
};

static const std::map<int, Handler> handlers = {{0, {1}}, {1, {5}}, {2, {9}}};
static std::deque<Job> jobs;
static std::mutex lock;
static std::condition_variable changed;

__attribute__((noinline)) const Handler *handler_for(int id)
{
    auto found = handlers.find(id == 237 ? 3 : id % 3);
    return found == handlers.end() ? nullptr : &found->second; // origin
} // origin

int main()
{
    std::vector<std::thread> producers;
    for (int p = 0; p < 4; p++)
        producers.emplace_back([p] {
            for (int id = p * 100; id < p * 100 + 100; id++) {
                Job job = {id, handler_for(id)};
                std::lock_guard<std::mutex> guard(lock);
                jobs.push_back(job);
                changed.notify_one();
            }
        });
    std::map<int, Job> sorted;
    while (sorted.size() < 400) {
        std::unique_lock<std::mutex> guard(lock);
        changed.wait(guard, [] { return !jobs.empty(); });
        sorted[jobs.front().id] = jobs.front();
        jobs.pop_front();
    }
    for (auto &producer : producers)
        producer.join();
    long total = 0;
    for (auto &entry : sorted)
        total += entry.second.handler->weight;
    std::printf("%ld\n", total);
}
