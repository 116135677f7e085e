// -DLIBRARY, or the program. -DNAMED puts one more method first.
struct Shape {
#ifdef NAMED
    virtual int name(const char *text) { return 0; }
#endif
    virtual int scale(long factor) { return 0; }
};
Shape *make_shape();

#ifdef LIBRARY
struct Square : Shape {
    int name(const char *text) override { return *text; }
    int scale(long factor) override { return *(int *)factor; }
};
Shape *make_shape() { return new Square; }
#else
int main() { return make_shape()->scale(3) + 1; }
#endif
