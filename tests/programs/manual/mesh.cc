#include <map>

extern std::map<int, int> formats;

static bool add_format(int id) { return formats[id] = 1; }

static bool is_known = add_format(7);

int main() {}
