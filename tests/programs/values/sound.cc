// A sound program, in which much looks like a damaged container. The argument picks the crash.
#include <bitset>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <string>
#include <vector>

int *volatile nothing;

template <class T> static T *soiled(T *room, size_t count)
{
    return static_cast<T *>(memset(static_cast<void *>(room), 0x5a, count * sizeof(T)));
}

struct Text {
    std::string words;
};

struct Cell {
    union {
        long numbers[8];
        Text text;
        std::string two[2];
    };
    Cell() { soiled(numbers, 8); }
    ~Cell() {}
};

struct Room {
    std::string *reserved = soiled(static_cast<std::string *>(malloc(64)), 1);
};

struct Late {
    int first;
    std::string second;
    int compute() { return *nothing; }
    Late() : first(compute()) {}
};

template <class T> int given(T &thing) { return (&thing != nullptr) + *nothing; }
template <class T> int range(T first, T last) { return (first != last) + *nothing; }

int sum(std::vector<int> &full, std::vector<int> &empty, int i)
{
    return true ? full[i] + empty[i] : 0;
}

std::vector<int> make(int count) { return std::vector<int>(count); }
void soil_stack() { long room[64]; soiled(room, 64); }

int two_lines()
{
    std::vector<int> numbers =
        make(*nothing);
    return numbers[0];
}

int depth = 100;
namespace other { int depth = 200; }
namespace app {
int depth = 3;
struct Job {
    static int level;
    static constexpr int most = 9;
    std::map<long, int> numbers = {{-2, 1}, {0, 2}, {7, 3}};
    std::map<std::string, int> words = {{"", 1}, {"a", 2}, {"ab", 3}, {"b", 4}, {"\xe9", 5}};
    std::map<int, int, std::greater<int>> backward = {{1, 1}, {2, 2}, {3, 3}, {4, 4}};
    std::multimap<unsigned, int> several = {{1, 1}, {1, 2}, {1, 3}, {4000000000, 4}};
    std::map<long, int>::iterator place = numbers.begin();
    std::string text = "xyz";
    std::string::reverse_iterator last = text.rbegin();
    std::bitset<10> bits{517};
    std::thread::id nobody;
    char32_t letter = U'é';
    int run() { return depth + level + most + *nothing; }
};
int Job::level = 4;
} // namespace app
int level = 300;

int main(int, char **argv)
{
    std::string how = argv[1];
    std::vector<std::string> names;
    names.reserve(4);
    soiled(names.data(), 4);
    names.push_back("a");
    std::list<std::string> chain = {"a"};
    Cell cell;
    Room room;
    std::function<int(int)> again = [&](int n) { return again(n + 1) + 1; };
    std::vector<int> full = {1, 2}, empty;
    if (how == "references")
        return sum(full, empty, 1);
    if (how == "async")
        return std::async(std::launch::async, [] { return *nothing; }).get();
    soil_stack();
    return how == "union"       ? given(cell)
           : how == "reserved"  ? given(room)
           : how == "iterators" ? range(names.begin(), names.end())
           : how == "list"      ? range(chain.begin(), chain.end())
           : how == "pointers"  ? range(names.data(), names.data() + 1)
           : how == "late"      ? (new (soiled(static_cast<Late *>(malloc(64)), 1)) Late)->first
           : how == "two-lines" ? (soil_stack(), two_lines())
           : how == "lambda"    ? again(0)
                                : app::Job().run() + other::depth;
}
