// usage: api NAME
// Holds one part of inquest.h to its word, and aborts where it is not kept.
#define _GNU_SOURCE
#include "generate.h"

#include <assert.h>
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#define KEPT __attribute__((noipa))

enum { CAPACITY = 64 };

static unsigned char *code;
static uintptr_t captured[CAPACITY];
static size_t captured_count;
static volatile int after; // keeps a call from becoming a jump

// The first capture fills the cache, and the second uses it.
KEPT static int agree_with_glibc(void)
{
    void *theirs[CAPACITY];
    size_t count = backtrace(theirs, CAPACITY);
    for (int turn = 0; turn < 2; turn++) {
        errno = 123;
        assert(inquest_capture(captured, CAPACITY, 0) == count && errno == 123);
        assert(memcmp(captured + 1, theirs + 1, (count - 1) * sizeof *theirs) == 0);
        assert(inquest_capture(captured, 1, 2) == 1 && captured[0] == (uintptr_t)theirs[2]);
    }
    assert(inquest_capture(NULL, 0, 0) == 0 && inquest_capture(captured, CAPACITY, count) == 0);
    assert(inquest_capture(captured, SIZE_MAX, SIZE_MAX) == 0);
    return 0;
}

KEPT static void realigned(int size)
{
    _Alignas(64) volatile char aligned[64];
    volatile char variable[size];
    aligned[0] = variable[0] = (char)agree_with_glibc();
}

static int compare(const void *a, const void *b)
{
    return agree_with_glibc() + after;
}

static void on_signal(int signal)
{
    after = agree_with_glibc();
}

static void capture(void)
{
    realigned(100);
    qsort((int[]){1, 2}, 2, sizeof(int), compare);
    assert(inquest_thread_init() == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    assert(raise(SIGUSR1) == 0);
}

// The second library comes to lie where the first did.
static void reload(void)
{
    generated_function *first = NULL;
    for (int turn = 0; turn < 4; turn++) {
        void *library = dlopen(turn % 2 ? "./libsmall.so" : "./liblarge.so", RTLD_NOW);
        generated_function *call = (generated_function *)dlsym(library, "plugin_call");
        call(agree_with_glibc);
        assert(turn < 3 || call == first);
        first = call;
        dlclose(library);
    }
}

KEPT static int keep_capture(void)
{
    captured_count = inquest_capture(captured, CAPACITY, 0);
    return after;
}

static void coroutine(void)
{
    static ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = malloc(65536), .ss_size = 65536};
    there.uc_link = &here;
    makecontext(&there, (void (*)(void))keep_capture, 0);
    swapcontext(&here, &there);
    assert(captured_count == 2);
}

static void wild_contexts(void)
{
    ucontext_t context;
    unsigned seed = 1;
    getcontext(&context);
#if defined(__x86_64__)
    greg_t *registers = context.uc_mcontext.gregs;
    enum { SP = REG_RSP, PC = REG_RIP };
#else
    greg_t *registers = (greg_t *)&context.uc_mcontext + 1; // after the fault's address
    enum { SP = 31, PC = 32 };
#endif
    const greg_t places[] = {0,
                             -8,
                             4096,
                             registers[SP],
                             registers[PC],
                             (greg_t)code,
                             (greg_t)qsort,
                             (greg_t)code + 4090};
    for (int turn = 0; turn < 200; turn++) {
        for (int i = 0; i <= PC; i++)
            registers[i] = places[rand_r(&seed) % 8] + rand_r(&seed) % 3 * (rand_r(&seed) % 64);
        assert(inquest_capture_context(&context, captured, CAPACITY) >= 1);
        assert(captured[0] == (uintptr_t)registers[PC]);
    }
}

static int show(const struct inquest_frame *frame, void *data)
{
    uintptr_t address = frame->address - !!(frame->flags & INQUEST_FRAME_RETURN_ADDRESS);
    assert(frame->function_start <= address && address < frame->function_end);
    assert(!frame->known_registers || frame->registers[7] < frame->cfa);
    assert(frame->cookie == (frame->module ? NULL : code + 1));
    printf("%s(", frame->function);
    for (size_t i = 0; i < frame->argument_count; i++)
        printf("%s=%s", frame->arguments[i]->name, frame->arguments[i]->text);
    printf(")%s", frame->flags & INQUEST_FRAME_INLINED ? " inlined" : "");
    printf(frame->module ? "\n" : " %u\n", frame->line);
    return frame->function_start == (uintptr_t)data && !(frame->flags & INQUEST_FRAME_INLINED);
}

KEPT static void through(int answer);

KEPT static int show_both_ways(void)
{
    assert(inquest_backtrace(NULL, show, through) == 0);
    size_t count = inquest_capture(captured, CAPACITY, 0);
    assert(inquest_name(captured, count, 0, show, through) == 0);
    return after;
}

__attribute__((always_inline)) static inline void enter_code(void)
{
    after = ((generated_function *)code)(show_both_ways);
}

KEPT static void through(volatile int answer)
{
    enter_code();
    after = answer;
}

static void registered(void)
{
    for (int with_rules = 0; with_rules < 2; with_rules++) {
        assert(generate(code, 24 + 32 * with_rules, "made", with_rules) == 0);
        through(42);
        assert(inquest_unregister_code(code) == 0);
    }
}

// Loads the .text of twice.o, which needs no relocation, as a JIT compiler would.
static size_t load_object(unsigned char *object, size_t capacity)
{
    FILE *file = fopen("twice.o", "r");
    size_t size = fread(object, 1, capacity, file);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
    Elf64_Shdr *text = (Elf64_Shdr *)(object + header->e_shoff) + 1;
    memcpy(code, object + text->sh_offset, text->sh_size);
    text->sh_addr = (uintptr_t)code;
    fclose(file);
    return size;
}

static void object(void)
{
    static _Alignas(8) unsigned char bytes[16384];
    size_t size = load_object(bytes, sizeof bytes);
    assert(inquest_register_object(bytes, size, code + 1) == 0);
    assert(inquest_register_object(bytes, size, NULL) == EEXIST);
    memset(bytes, 0, size);
    through(42);
    assert(inquest_unregister_code(code) == ENOENT);
    assert(inquest_unregister_object(code + 3) == 0 && inquest_unregister_object(code) == ENOENT);
}

static int count_frame(const struct inquest_frame *frame, void *count)
{
    return ++*(int *)count == 3;
}

static int walk_a_little(void)
{
    int count = 0;
    assert(inquest_backtrace(NULL, count_frame, &count) == 0 && count >= 2);
    return keep_capture();
}

static void damaged_objects(void)
{
    static _Alignas(8) unsigned char bytes[16384];
    unsigned seed = 1;
    int accepted = 0;
    for (int turn = 0; turn < 300; turn++) {
        size_t size = load_object(bytes, sizeof bytes);
        for (int i = 0; i < 8; i++)
            bytes[rand_r(&seed) % size] = rand_r(&seed);
        if (inquest_register_object(bytes, size, NULL) != 0)
            continue;
        accepted++;
        ((generated_function *)code)(walk_a_little);
        inquest_unregister_object(code);
    }
    assert(accepted > 50);
}

static void registry(void)
{
    enum { COUNT = 4000 };
    static char present[COUNT];
    unsigned seed = 1;
    for (int turn = 0; turn < 100000; turn++) {
        size_t i = rand_r(&seed) % COUNT;
        struct inquest_code one = {sizeof one, (char *)65536 + 32 * i, 32, "name"};
        if (rand_r(&seed) % 2) {
            assert(inquest_register_code(&one) == (present[i] ? EEXIST : 0));
            present[i] = 1;
            one.start = (char *)one.start + 31;
            assert(inquest_register_code(&one) == EEXIST);
        } else {
            assert(inquest_unregister_code(one.start) == (present[i] ? 0 : ENOENT));
            present[i] = 0;
        }
    }
}

static void refusals(void)
{
    struct {
        struct inquest_options known;
        int later;
    } options = {{sizeof options}};
    assert(inquest_install(&options.known) == 0);
    options.later = 1;
    assert(inquest_install(&options.known) == ENOTSUP);
    options.known = (struct inquest_options){offsetof(struct inquest_options, fd), .flags = 99};
    assert(inquest_install(&options.known) == 0);
    options.known.size = sizeof options.known;
    assert(inquest_install(&options.known) == ENOTSUP);
    assert(inquest_install(&(struct inquest_options){0}) == EINVAL);
    assert(inquest_register_code(NULL) == EINVAL);
    assert(inquest_register_code(&(struct inquest_code){sizeof(struct inquest_code), code}) ==
           EINVAL);
    assert(inquest_register_object("not ELF", 7, NULL) == ENOEXEC);
    assert(inquest_backtrace(NULL, NULL, NULL) == EINVAL);
    assert(inquest_set_runtime(&(struct inquest_runtime){sizeof(struct inquest_runtime),
                                                         .tag_count = 33}) == EINVAL);
    assert(inquest_set_runtime(NULL) == 0);
}

static void reading(void)
{
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char text[8];
    memcpy(pages + 4092, "abcd", 4);
    mprotect(pages, 4096, PROT_NONE);
    munmap(pages + 4096, 4096);
    assert(inquest_read(pages + 4092, text, sizeof text) == 4 && memcmp(text, "abcd", 4) == 0);
    assert(inquest_read(NULL, text, 1) == 0);
}

static void note(const char *step)
{
    printf("%s ", step);
}

static void on_freeze(void *data)
{
    note("freeze");
}

static void on_thaw(void *data)
{
    note("thaw");
}

static void on_hold(uintptr_t *words, size_t count, void *data)
{
    note("hold");
}

static void on_release(uintptr_t *words, size_t count, void *data)
{
    note("release");
}

static int on_frame(const struct inquest_frame *frame, void *data)
{
    note("visit");
    return 1;
}

static void order(void)
{
    struct inquest_runtime runtime = {sizeof runtime, NULL,    NULL,      on_freeze,
                                      on_thaw,        on_hold, on_release};
    assert(inquest_set_runtime(&runtime) == 0 && inquest_backtrace(NULL, on_frame, NULL) == 0);
}

// Generated code that nobody announced, with a frame pointer.
static void unannounced(void)
{
    // It sets up a frame pointer, calls its argument and returns.
#if defined(__x86_64__)
    enum { AFTER_CALL = 6 };
    memcpy(code, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
#else
    enum { AFTER_CALL = 12 };
    const uint32_t words[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
    memcpy(code, words, sizeof words);
    __builtin___clear_cache((char *)code, (char *)code + sizeof words);
#endif
    after = keep_capture();
    size_t direct = captured_count;
    for (int turn = 0; turn < 2; turn++) {
        after = ((generated_function *)code)(keep_capture);
        assert(captured_count == direct + 1 && captured[1] == (uintptr_t)code + AFTER_CALL);
    }
}

int main(int argc, char **argv)
{
#define NAMED(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {
        NAMED(capture),    NAMED(reload),  NAMED(coroutine),       NAMED(wild_contexts),
        NAMED(registered), NAMED(object),  NAMED(damaged_objects), NAMED(registry),
        NAMED(refusals),   NAMED(reading), NAMED(order),           NAMED(unannounced),
    };
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (strcmp(argv[1], parts[i].name) == 0) {
            parts[i].run();
            return 0;
        }
    }
    return 2;
}
