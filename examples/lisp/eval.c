#include "lisp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct activation *activations;
value *stack_bottom, *stack_top;

void fail(const char *problem, const char *name)
{
    fprintf(stderr, "lisp: %s %s\n", problem, name);
    exit(1);
}

static struct cons *cons_of(value list)
{
    if (!is_a(list, TAG_CONS))
        fail("expected", "a list");
    return untagged(list);
}

value car(value list)
{
    return cons_of(list)->car;
}

value cdr(value list)
{
    return cons_of(list)->cdr;
}

void push(value v)
{
    *stack_top++ = v;
}

bool is_form(value form, const char *name)
{
    return car(form) == ((value)intern(name) | TAG_SYMBOL);
}

int parameter_index(const struct symbol *function, value name)
{
    const struct symbol *symbol = untagged(name);
    for (size_t i = 0; i < function->parameter_count; i++)
        if (function->parameters[i] == symbol->name)
            return (int)i;
    fail("no variable", symbol->name);
}

static value define(value form)
{
    struct symbol *function = untagged(car(form));
    function->parameter_count = 0;
    for (value rest = car(cdr(form)); rest != NIL; rest = cdr(rest)) {
        if (function->parameter_count == MAX_PARAMETERS)
            fail("too many parameters in", function->name);
        const struct symbol *parameter = untagged(car(rest));
        function->parameters[function->parameter_count++] = parameter->name;
    }
    function->body = car(cdr(cdr(form)));
    return car(form);
}

static value evaluate(value form, struct activation *in)
{
    if (is_a(form, TAG_SYMBOL))
        return in->arguments[parameter_index(in->function, form)];
    if (!is_a(form, TAG_CONS))
        return form;
    value rest = cdr(form);
    if (is_form(form, "quote"))
        return car(rest);
    if (is_form(form, "defun"))
        return define(rest);
    if (is_form(form, "if"))
        return evaluate(car(evaluate(car(rest), in) != NIL ? cdr(rest) : cdr(cdr(rest))), in);
    size_t count = 0;
    for (; rest != NIL; rest = cdr(rest), count++)
        push(evaluate(car(rest), in));
    in->line = ((const struct form *)untagged(form))->line;
    return call(untagged(car(form)), count);
}

__attribute__((noinline)) static value interpret(const struct symbol *function, value *arguments)
{
    struct activation activation = {function, arguments, 0, activations};
    activations = &activation;
    value result = evaluate(function->body, &activation);
    activations = activation.outer;
    return result;
}

value call(const struct symbol *function, size_t count)
{
    if (count != function->parameter_count || !(function->code || function->body))
        fail("no function of that many arguments:", function->name);
    value *arguments = stack_top - count;
    value result = function->code ? function->code(arguments) : interpret(function, arguments);
    stack_top = arguments;
    return result;
}

static void print_to(FILE *out, value v)
{
    if (is_a(v, TAG_FIXNUM)) {
        fprintf(out, "%ld", integer_of(v));
    } else if (is_a(v, TAG_CONS)) {
        for (const char *separator = "("; is_a(v, TAG_CONS); v = cdr(v), separator = " ") {
            fputs(separator, out);
            print_to(out, car(v));
        }
        if (v != NIL) {
            fputs(" . ", out);
            print_to(out, v);
        }
        fputs(")", out);
    } else {
        fputs(is_a(v, TAG_SYMBOL) ? untagged(v) : v == NIL ? "nil" : "t", out);
    }
}

size_t print(value v, char *buffer, size_t capacity)
{
    push(v);
    collector_allocate();
    v = *--stack_top;
    FILE *out = fmemopen(buffer, capacity, "w");
    if (!out)
        return 0;
    print_to(out, v);
    fclose(out);
    return strnlen(buffer, capacity);
}

static value primitive_add(value *arguments)
{
    return arguments[0] + arguments[1];
}

static value primitive_less(value *arguments)
{
    return integer_of(arguments[0]) < integer_of(arguments[1]) ? TRUE : NIL;
}

static value primitive_cons(value *arguments)
{
    struct cons *cons = collector_allocate();
    *cons = (struct cons){arguments[0], arguments[1]};
    return (value)cons | TAG_CONS;
}

static value primitive_car(value *arguments)
{
    return car(arguments[0]);
}

static value primitive_cdr(value *arguments)
{
    return cdr(arguments[0]);
}

static value primitive_print(value *arguments)
{
    char text[1024];
    printf("%.*s\n", (int)print(arguments[0], text, sizeof text), text);
    return arguments[0];
}

static value primitive_compile(value *arguments)
{
    compile(untagged(arguments[0]));
    return arguments[0];
}

static value primitive_backtrace(value *arguments)
{
    collector_collect();
    backtrace_show();
    return NIL;
}

static value primitive_abort(value *arguments)
{
    collector_collect();
    abort();
}

static value primitive_wreck(value *arguments)
{
    collector_wreck();
    for (int i = 0; i < 1000; i++) // one of these will not come back
        collector_allocate()->car = NIL;
    return NIL;
}

static void define_primitives(void)
{
    static const struct {
        const char *name;
        size_t parameter_count;
        value (*code)(value *);
    } primitives[] = {
        {"+", 2, primitive_add},           {"<", 2, primitive_less},
        {"cons", 2, primitive_cons},       {"car", 1, primitive_car},
        {"cdr", 1, primitive_cdr},         {"print", 1, primitive_print},
        {"compile", 1, primitive_compile}, {"backtrace", 0, primitive_backtrace},
        {"abort", 0, primitive_abort},     {"wreck", 0, primitive_wreck},
    };
    for (size_t i = 0; i < sizeof primitives / sizeof *primitives; i++) {
        struct symbol *symbol = intern(primitives[i].name);
        symbol->parameter_count = primitives[i].parameter_count;
        symbol->code = primitives[i].code;
    }
}

int main(int argc, char **argv)
{
    bool json = argc == 3 && strcmp(argv[1], "--json") == 0;
    if (argc != 2 + json)
        fail("usage:", "lisp [--json] FILE");
    stack_bottom = stack_top =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack_bottom == MAP_FAILED)
        fail("no memory for", "the stack");
    collector_init();
    backtrace_init(json);
    define_primitives();
    struct symbol *toplevel = intern("toplevel");
    for (value forms = read_program(argv[argc - 1]); forms != NIL; forms = cdr(forms)) {
        toplevel->body = car(forms);
        interpret(toplevel, stack_top);
    }
    return 0;
}
