// Heap bugs in C++.
#include "bugs.h"

#include <new>
#include <vector>

struct alignas(128) Line {
    char bytes[128];
};

struct Shape {
    virtual ~Shape() = default; // freed in call_on_deleted
    virtual int sides()
    {
        return 0;
    }
};

BUG(write_past_new_array, "heap-overflow", "")
{
    long *p = new long[4]; // allocated
    p[4] = 1;              // here
    delete[] p;
}

BUG(write_past_nothrow_new, "heap-overflow", "")
{
    char *p = new (std::nothrow) char[48]; // allocated
    p[48] = 1;                             // here
    delete[] p;
}

BUG(write_past_aligned_new, "heap-overflow", "")
{
    Line *p = new Line; // allocated
    p[1].bytes[0] = 1;  // here
    delete p;
}

BUG(call_on_deleted, "use-after-free", "")
{
    Shape *p = new Shape; // allocated
    delete p;
    sink = p->sides();    // here
}

BUG(reference_into_grown_vector, "use-after-free", "")
{
    std::vector<int> numbers(4); // allocated
    int &first = numbers[0];
    numbers.push_back(5); // freed
    sink = first;         // here
}

BUG(delete_twice, "double-free", "")
{
    long *p = new long; // allocated
    delete p;           // freed
    delete p;           // here
}

int main(int argc, char **argv)
{
    return run_bug(argc, argv);
}
