// Turns a function into x86-64 code. Each form leaves its value in rax, and the frame keeps the
// pointer to the arguments at rbp - 8.
#include "lisp.h"

#include <string.h>
#include <sys/mman.h>

enum { CODE_BYTES = 16 << 10 };

struct compiler {
    const struct symbol *function;
    uint8_t *code;
    uint32_t length;
    struct inquest_line lines[MAX_LINES];
    size_t line_count;
};

static void emit_bytes(struct compiler *c, const void *bytes, size_t size)
{
    if (c->length + size > CODE_BYTES || c->line_count == MAX_LINES)
        fail("too long to compile:", c->function->name);
    memcpy(c->code + c->length, bytes, size);
    c->length += size;
}

static void emit(struct compiler *c, const char *opcode, uint64_t operand, size_t operand_size)
{
    emit_bytes(c, opcode, strlen(opcode));
    emit_bytes(c, &operand, operand_size);
}

static void emit_call(struct compiler *c, uintptr_t target)
{
    emit(c, "\x48\xb8", target, 8); // mov $target, %rax
    emit(c, "\xff\xd0", 0, 0);      // call *%rax
}

static uint32_t emit_jump(struct compiler *c, const char *opcode)
{
    emit(c, opcode, 0, 4);
    return c->length;
}

static void land(struct compiler *c, uint32_t jump)
{
    uint32_t distance = c->length - jump;
    memcpy(c->code + jump - sizeof distance, &distance, sizeof distance);
}

static void compile_form(struct compiler *c, value form);

static void compile_if(struct compiler *c, value parts)
{
    compile_form(c, car(parts));
    emit(c, "\x48\x83\xf8", NIL, 1);             // cmp $NIL, %rax
    uint32_t to_else = emit_jump(c, "\x0f\x84"); // je
    compile_form(c, car(cdr(parts)));
    uint32_t to_end = emit_jump(c, "\xe9"); // jmp
    land(c, to_else);
    compile_form(c, car(cdr(cdr(parts))));
    land(c, to_end);
}

static void compile_call(struct compiler *c, value form)
{
    size_t count = 0;
    for (value rest = cdr(form); rest != NIL; rest = cdr(rest), count++) {
        compile_form(c, car(rest));
        emit(c, "\x48\x89\xc7", 0, 0); // mov %rax, %rdi
        emit_call(c, (uintptr_t)push);
    }
    emit(c, "\x48\xbf", (uintptr_t)untagged(car(form)), 8); // mov $function, %rdi
    emit(c, "\xbe", count, 4);                              // mov $count, %esi
    c->lines[c->line_count++] =
        (struct inquest_line){c->length, ((const struct form *)untagged(form))->line};
    emit_call(c, (uintptr_t)call);
}

static void compile_form(struct compiler *c, value form)
{
    if (is_a(form, TAG_SYMBOL)) // mov -8(%rbp), %rax; mov offset(%rax), %rax
        emit(c, "\x48\x8b\x45\xf8\x48\x8b\x40", parameter_index(c->function, form) * sizeof form,
             1);
    else if (!is_a(form, TAG_CONS) || is_form(form, "quote"))
        emit(c, "\x48\xb8", is_a(form, TAG_CONS) ? car(cdr(form)) : form, 8); // mov $value, %rax
    else if (is_form(form, "if"))
        compile_if(c, cdr(form));
    else
        compile_call(c, form);
}

void compile(struct symbol *function)
{
    void *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED || !function->body)
        fail("cannot compile", function->name);
    struct compiler c = {function, code};
    emit(&c, "\x55\x48\x89\xe5\x57\x57", 0, 0); // push %rbp; mov %rsp, %rbp; push %rdi, twice
    compile_form(&c, function->body);
    emit(&c, "\xc9\xc3", 0, 0); // leave; ret
    mprotect(code, CODE_BYTES, PROT_READ | PROT_EXEC);
    backtrace_register(function, code, c.length, c.lines, c.line_count);
    function->code = (value(*)(value *))code;
}
