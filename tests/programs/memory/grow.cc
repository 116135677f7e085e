// Runs out of memory, or is killed, in several ways.     grow NAME
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

struct Session {
    virtual ~Session() = default;
    char state[4000];
};

std::vector<std::unique_ptr<Session>> sessions;
std::vector<std::string> lines;
void *volatile last;

int main(int, char **argv)
{
    std::string name = argv[1];
    if (name == "sessions")
        for (;;)
            sessions.push_back(std::make_unique<Session>());
    if (name == "lines")
        for (lines.reserve(100000);;)
            lines.emplace_back(2100 + lines.size() % 1900, 'x');
    if (name == "buffers")
        for (;;)
            last = new char[100000];
    if (name == "unchecked")
        for (;;)
            *static_cast<char *>(last = malloc(200000)) = 1;
    if (name == "absurd")
        last = new char[name.size() << 50];
    if (name == "null")
        *static_cast<char *>(last) = 1;
    for (int i = 0; i < (name == "large" ? 800 : 8); i++)
        memset(last = malloc(100000), 1, 100000);
    raise(SIGKILL);
}
