#include <map>

std::map<int, int> formats;
