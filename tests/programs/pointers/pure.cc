// Calls a pure virtual function: of an object that was deleted, or else from a destructor.
#include <cstdio>
#include <cstdlib>

struct Task;
Task *volatile task;

struct Task {
    bool runs_last = false;
    virtual void run() = 0;
    virtual ~Task()
    {
        if (puts("done") && runs_last)
            task->run();
    }
};

struct Upload : Task {
    char data[3000];
    void run() override
    {
    }
};

int main(int argc, char **)
{
    // The object's block is merged into the one before, so free() leaves its first word alone.
    void *volatile before = malloc(3000);
    task = new Upload;
    void *volatile after = malloc(3000);
    task->runs_last = argc == 1;
    free(before);
    delete task;
    task->run();
    free(after);
}
