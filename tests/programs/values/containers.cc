// One of each of the standard library's types, in a struct that the crashing function is given.
#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <queue>
#include <set>
#include <span>
#include <stack>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

struct Point {
    int x, y;
};

struct alignas(32) Wide {
    long n;
};

struct Shape {
    virtual ~Shape() = default;
    int id = 7;
};

struct Named {
    virtual ~Named() = default;
    std::string name = "disc";
};

struct Circle : Named, Shape {
    int radius = 3;
};

static int twice(int n)
{
    return 2 * n;
}

static void close_point(Point *point)
{
    delete point;
}

struct All {
    std::string short_string = "alice ";
    std::string long_string = "a string that is too long to lie in the object";
    std::string empty_string;
    std::string string_with_nul{"a\0b", 3};
    std::wstring wide_string = L"grüße";
    std::u16string utf16_string = u"a😀";
    std::u32string utf32_string = U"日本";
    std::string_view view = std::string_view(long_string).substr(2, 6);
    std::vector<int> vector = {10, 20, 30};
    std::vector<int> empty_vector;
    std::vector<bool> bits = {true, false, true};
    std::vector<std::string> strings = {"a", "b"};
    std::vector<Point> points = {{1, 2}, {3, 4}};
    std::vector<std::vector<short>> nested = {{1}, {}, {2, 3}};
    std::array<long, 3> array = {7, 8, 9};
    std::span<int> span = std::span(vector).subspan(1);
    std::span<long, 3> fixed_span = array;
    std::deque<int> deque;
    std::list<int> list = {4, 5, 6};
    std::list<Wide> aligned_list = {{1}, {2}};
    std::list<int> empty_list;
    std::forward_list<int> forward_list = {1, 2};
    std::map<std::string, int> map = {{"one", 1}, {"two", 2}, {"three", 3}};
    std::map<char, double> padded_map = {{'a', 0.5}};
    std::map<int, std::vector<int>> map_of_vectors = {{1, {2}}, {3, {4, 5}}};
    std::map<int, int> empty_map;
    std::multimap<int, int> multimap = {{1, 2}, {1, 3}};
    std::set<int> set = {5, 3, 9, 1, 7};
    std::multiset<short> multiset = {2, 2, 1};
    std::unordered_map<std::string, int> unordered_map = {{"x", 1}, {"y", 2}};
    std::unordered_multimap<int, long> unordered_multimap = {{1, 2}, {1, 2}};
    std::unordered_set<int> unordered_set = {11, 12, 13};
    std::unordered_multiset<int> unordered_multiset = {4, 4};
    std::stack<int> stack{std::deque<int>{1, 2}};
    std::queue<int> queue{std::deque<int>{3, 4}};
    std::priority_queue<int> priority_queue{std::less<int>(), {5}};
    std::pair<int, std::string> pair = {1, "one"};
    std::tuple<int, std::string, Point> tuple = {1, "two", {3, 4}};
    std::optional<std::string> optional = "WELCOME";
    std::optional<int> no_optional;
    std::variant<int, std::string, Point> variant = "text";
    std::variant<int, std::string, Point> plain_variant = Point{5, 6};
    std::unique_ptr<Point> unique_ptr = std::make_unique<Point>(Point{1, 2});
    std::unique_ptr<Point> empty_unique_ptr;
    std::unique_ptr<Point, void (*)(Point *)> deleter_ptr{new Point{8, 9}, close_point};
    std::shared_ptr<Point> shared_ptr = std::make_shared<Point>(Point{3, 4});
    std::shared_ptr<Point> second_owner = shared_ptr;
    std::shared_ptr<Point> empty_shared_ptr;
    std::weak_ptr<Point> weak_ptr = shared_ptr;
    std::weak_ptr<Point> expired = std::make_shared<Point>();
    std::unique_ptr<Shape> dynamic = std::make_unique<Circle>();
    std::reference_wrapper<std::vector<int>> reference = vector;
    std::atomic<int> atomic = 42;
    std::atomic<bool> atomic_flag = true;
    std::atomic<int *> atomic_pointer = nullptr;
    std::function<int(int)> function = twice;
    std::function<int(int)> no_function;
    std::function<int(int)> small_lambda = [step = 5](int n) { return n + step; };
    std::function<int(int)> large_lambda = [user = std::string("bob")](int n) {
        return n + static_cast<int>(user.size());
    };
    std::vector<int>::iterator vector_iterator = vector.begin() + 1;
    std::list<int>::iterator list_iterator = list.begin();
    std::forward_list<int>::iterator forward_iterator = forward_list.begin();
    std::deque<int>::iterator deque_iterator;
    std::map<std::string, int>::iterator map_iterator = map.find("two");
    std::map<std::string, int>::iterator map_end = map.end();
    std::set<int>::iterator set_iterator = set.find(7);
    std::unordered_map<std::string, int>::iterator hash_iterator = unordered_map.find("y");
    std::unordered_map<std::string, int>::iterator hash_end = unordered_map.end();
    std::chrono::milliseconds duration{1500};
    std::chrono::duration<int, std::ratio<1, 30>> frames{3};
    std::chrono::sys_seconds time_point{std::chrono::seconds(1700000000)};
    std::filesystem::path path = "/etc/shop.conf";
    std::mutex mutex;
};

[[gnu::noinline]] int crash(All &all, int *nowhere)
{
    asm volatile("" : : "r"(&all) : "memory");
    return *nowhere + all.vector[0];
}

int main()
{
    All all;
    for (int i = 0; i < 3000; i++) // so that it starts and ends in the middle of a block
        all.deque.push_back(i);
    all.deque.erase(all.deque.begin(), all.deque.begin() + 1020);
    all.deque.resize(8);
    all.deque_iterator = all.deque.begin() + 5;
    int *volatile nowhere = nullptr;
    return crash(all, nowhere);
}
