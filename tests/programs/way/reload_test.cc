// A test of a setting that is reloaded while it is read. For a moment there is no value.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

struct Limits {
    int connections;
};

class Settings {
    std::atomic<const Limits *> current;
    Limits versions[2] = {{100}, {200}};

public:
    Settings() : current(&versions[0]) {}

    void reload(int version, int pause)
    {
        current = nullptr; // FAULT
        if (pause)
            std::this_thread::sleep_for(std::chrono::seconds(pause));
        current = &versions[version];
    }

    int connections() const { return current.load()->connections; }
};

int main()
{
    // On a loaded machine, a thread may lose its processor anywhere.
    int pause = getenv("LOADED_MACHINE") ? 5 : 0;
    Settings settings;
    int seen = 0;
    std::thread reloader([&] { settings.reload(1, pause); });
    std::thread client([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        seen = settings.connections();
    });
    reloader.join();
    client.join();
    std::puts(seen == 100 || seen == 200 ? "ok" : "FAILED");
}
