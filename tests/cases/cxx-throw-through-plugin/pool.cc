#include <dlfcn.h>
#include <thread>

static void serve(int job)
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    reinterpret_cast<void (*)(int)>(dlsym(plugin, "plugin_work"))(job); //@ serve job=42
}

int main()
{
    std::thread(serve, 42).join();
}
