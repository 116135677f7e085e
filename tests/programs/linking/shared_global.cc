// With -DPART=NAME, a library that has its own definition of a global; else the program.
#include <string>
#include <vector>

#ifdef PART
#ifdef TEXT
std::string ids(100, 'x');
#else
std::vector<int> ids = {1, 2, 3, 4};
#endif
int PART(int *index) { return ids[*index]; }
#else
int deck(int *), dice(int *);
int main(int argc, char **)
{
    int zero = 0;
    return deck(&zero) + dice(argc > 1 ? nullptr : &zero) == 0;
}
#endif
