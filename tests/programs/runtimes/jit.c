// A JIT whose one function keeps no frame pointer. It writes a perf map or a jitdump.
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Calls its first argument. It grows its frame after a jump, where
// reading its prologue cannot follow.
static const uint8_t hidden[] = {
    0xeb, 0x00,             // jmp next
    0x48, 0x83, 0xec, 0x28, // sub rsp, 40
    0x48, 0x87, 0xfe,       // xchg rsi, rdi
    0xff, 0xd6,             // call rsi
    0x0f, 0x0b,             // ud2
};
enum { PLAIN_START = 2, CALL_OFFSET = 9, SECOND = 64 };

static void die(void)
{
    abort();
}

static void put(FILE *file, uint64_t value, size_t size)
{
    fwrite(&value, size, 1, file);
}

static void begin_record(FILE *file, unsigned type, size_t size)
{
    put(file, type, 4);
    put(file, 16 + size, 4);
    put(file, 0, 8);
}

static void put_lines(FILE *file, uint64_t code)
{
    static const unsigned offsets[] = {0, CALL_OFFSET, CALL_OFFSET + 2};
    begin_record(file, 2, 16 + 3 * (16 + sizeof "sum.calc"));
    put(file, code, 8);
    put(file, 3, 8);
    for (int i = 0; i < 3; i++) {
        put(file, code + offsets[i], 8);
        put(file, 10 + i, 8);
        fwrite("sum.calc", sizeof "sum.calc", 1, file);
    }
}

static void put_unwind_rules(FILE *file)
{
    static const char eh_frame[] =
        "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"  // CFA = rsp + 8
        "\x10\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x0d\0\0\0\0\x46\x0e\x30"; // from 6 on, rsp + 48
    begin_record(file, 4, 24 + sizeof eh_frame - 1);
    put(file, sizeof eh_frame - 1, 8);
    put(file, 0, 8);
    put(file, 0, 8);
    fwrite(eh_frame, sizeof eh_frame - 1, 1, file);
}

// The code is announced at one address, and then moved to where it runs.
static void write_jitdump(FILE *file, uint64_t code)
{
    const uint32_t header[10] = {0x4a695444, 1, sizeof header, EM_X86_64, 0, getpid()};
    fwrite(header, sizeof header, 1, file);
    put_lines(file, code + SECOND);
    put_unwind_rules(file);
    const uint64_t load[] = {0, code + SECOND, code + SECOND, sizeof hidden, 7};
    begin_record(file, 0, sizeof load + sizeof "sum" + sizeof hidden);
    fwrite(load, sizeof load, 1, file);
    fwrite("sum", sizeof "sum", 1, file);
    fwrite(hidden, sizeof hidden, 1, file);
    const uint64_t move[] = {0, code, code + SECOND, code, sizeof hidden, 7};
    begin_record(file, 1, sizeof move);
    fwrite(move, sizeof move, 1, file);
    begin_record(file, 0, 1000); // cut short
}

int main(int count, char **arguments)
{
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, hidden, sizeof hidden);
    int is_dump = strcmp(arguments[1], "jitdump") == 0;
    char path[4096];
    snprintf(path, sizeof path, is_dump ? "%s/jit-%d.dump" : "%s/perf-%d.map", arguments[2],
             getpid());
    FILE *file = fopen(path, "w+");
    if (is_dump) {
        write_jitdump(file, (uintptr_t)code);
        (void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
    } else {
        code += PLAIN_START;
        fprintf(file, "%lx 20 freed\n%lx b sum of (two)\n%lx", (long)code, (long)code, (long)code);
    }
    fflush(file);
    if (count > 3 && strcmp(arguments[3], "old") == 0) // as if an earlier process had left it
        futimens(fileno(file), (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}});
    ((void (*)(void (*)(void), void *))code)(die, NULL);
    return 0;
}
