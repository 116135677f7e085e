#include "engine/module/names.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

enum {
    MAX_NESTING = 32,
    DEMANGLED_LIMIT = 64 << 10,
    FULL_NAME_LIMIT = 1 << 20,
    LONGEST_MANGLED = 4096, // the demangler may take 430 bytes of stack for each
};

#if HAVE_IBERTY
#include <demangle.h>
#include <setjmp.h>

struct demangling {
    struct writer text;
    size_t limit;
    jmp_buf too_long;
};

// Back-references let a short name stand for terabytes, and a jump is the only way to stop.
static void append(const char *text, size_t size, void *context)
{
    struct demangling *demangling = context;
    if (size > demangling->limit - demangling->text.length || demangling->text.error)
        _longjmp(demangling->too_long, 1);
    writer_put(&demangling->text, text, size);
}

typedef int demangler(const char *, int, demangle_callbackref, void *);

static const char *demangled(struct arena *arena, demangler *demangle, const char *name,
                             int options)
{
    struct demangling demangling; // not zeroed, as the jmp_buf is large
    demangling.text = writer_to_arena(arena);
    demangling.limit = options & DMGL_PARAMS ? FULL_NAME_LIMIT : DEMANGLED_LIMIT;
    if (_setjmp(demangling.too_long))
        return NULL;
    bool is_done = demangle(name, options, append, &demangling) && demangling.text.length;
    return is_done ? writer_text(&demangling.text) : NULL;
}
#else
#define demangled(arena, demangle, name, options) NULL
#endif

const char *name_of_mangled_type(struct arena *arena, const char *type)
{
    type += type[0] == '*'; // marks a type that is local to its module
    const char *name = demangled(arena, cplus_demangle_v3_callback, type, DMGL_TYPES);
    return name ? name : type;
}

const char *name_with_parameters(struct arena *arena, const char *symbol)
{
    if (!name_is_mangled(symbol))
        return symbol;
    const char *version = strchrnul(symbol, '@'), *name = NULL;
    size_t length = (size_t)(version - symbol);
    const char *bare = *version ? arena_printf(arena, "%.*s", (int)length, symbol) : symbol;
    // Rust's older scheme is also valid C++, and ends in a hash.
    if (symbol[1] == 'R' || (length > 20 && strstr(bare, "17h")))
        name = demangled(arena, rust_demangle_callback, bare, 0);
    if (!name && length <= LONGEST_MANGLED)
        name = demangled(arena, cplus_demangle_v3_callback, bare,
                         DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    if (!name)
        return symbol;
    return *version ? arena_printf(arena, "%s%s", name, version) : name;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

// The length without "@GLIBC_2.2", ".cold", ".isra.0" and the like.
static size_t length_without_suffixes(const char *name)
{
    enum { UNNUMBERED = 3 }; // the rest have a number, which tells them from Go's "main.part"
    static const char *const suffixes[] = {
        "cold", "localalias", "abi0", "isra", "part", "constprop", "lto_priv", "llvm", "__uniq",
    };
    size_t length = strcspn(name + (name[0] == '@'), "@") + (name[0] == '@');
    for (size_t dot = 1; dot < length; dot++) {
        for (size_t i = 0; name[dot] == '.' && i < COUNT(suffixes); i++) {
            size_t end = dot + 1 + strlen(suffixes[i]);
            if (text_starts_with(name + dot + 1, suffixes[i]) &&
                (name[end] == '.' ? is_digit(name[end + 1]) || i == 0
                                  : end == length && i < UNNUMBERED))
                return dot;
        }
    }
    return length;
}

// "*Account+@Account#credit<Int32, String>:Int32" is Account#credit.
static const char *crystal_name(struct arena *arena, const char *symbol)
{
    const char *start = symbol + 1, *method = start, *end = start;
    for (int depth = 0; *end; end++) {
        depth += (*end == '(') - (*end == ')');
        if (depth > 0)
            continue;
        if (*end == '@') { // the type that defines it follows the type that it was compiled for
            start = method = end + 1;
        } else if (*end == '#' || (end[0] == ':' && end[1] == ':')) {
            end += *end == ':';
            method = end + 1;
        } else if (*end == ':' || (*end == '<' && end > method && end[1] != '<' && end[1] != '=')) {
            break; // the result or the arguments, not the operators <, <<, <= or <=>
        }
    }
    return arena_printf(arena, "%.*s", (int)(end - start), start);
}

// gfortran's "__module_MOD_name" is module::name.
static const char *fortran_name(struct arena *arena, const char *symbol)
{
    const char *separator = text_starts_with(symbol, "__") ? strstr(symbol, "_MOD_") : NULL;
    if (!separator || separator < symbol + 3)
        return NULL;
    return arena_printf(arena, "%.*s::%s", (int)(separator - symbol - 2), symbol + 2,
                        separator + 5);
}

const char *name_of_symbol(struct arena *arena, const char *symbol)
{
    if (symbol[0] == '*' && symbol[1])
        return crystal_name(arena, symbol);
    if (text_starts_with(symbol, "__GI_")) // glibc's internal alias for itself
        symbol += strlen("__GI_");
    size_t length = length_without_suffixes(symbol);
    if (symbol[length])
        symbol = arena_printf(arena, "%.*s", (int)length, symbol);

    const char *name = NULL;
    if (text_starts_with(symbol, "_R") || text_starts_with(symbol, "_ZN"))
        name = demangled(arena, rust_demangle_callback, symbol, 0);
    if (!name && text_starts_with(symbol, "_Z"))
        name = demangled(arena, cplus_demangle_v3_callback, symbol, 0);
    if (!name)
        name = fortran_name(arena, symbol);
    return name ? name : symbol;
}

// GNAT's "pkg__proc__2" is pkg.proc.
static const char *ada_name(struct arena *arena, const char *name)
{
    struct writer w = writer_to_arena(arena);
    name += text_starts_with(name, "_ada_") ? strlen("_ada_") : 0;
    for (; *name && *name != '.'; name++) {
        bool separator = name[0] == '_' && name[1] == '_' && w.length;
        if (separator && (is_digit(name[2]) || name[2] == '_'))
            break;
        writer_put(&w, separator ? "." : name, 1);
        name += separator;
    }
    return writer_text(&w);
}

// What the enclosing entries add to a name. As in gdb, a C++ function hides the scopes around it.
const char *name_in_scope_of(struct arena *arena, struct die die, const char *name)
{
    enum language language = die.unit->language;
    struct die scopes[MAX_NESTING];
    size_t count = die_ancestors(die_declaration(die), scopes, COUNT(scopes));
    struct writer w = writer_to_arena(arena);
    for (size_t i = 0; i < count; i++) {
        struct die in_type_unit = attribute_die(die_attribute(scopes[i], DW_AT_signature));
        const char *scope = die_name(die_exists(in_type_unit) ? in_type_unit : scopes[i]);
        if (!scope && die_tag(scopes[i]) == DW_TAG_namespace)
            scope = "(anonymous namespace)";
        if (!scope || (die_tag(scopes[i]) == DW_TAG_subprogram && language != LANGUAGE_FORTRAN))
            w.length = 0;
        else
            writer_printf(&w, "%s%s", scope, language == LANGUAGE_D ? "." : "::");
    }
    writer_puts(&w, name);
    return writer_text(&w);
}

const char *name_of_die(struct arena *arena, struct die function)
{
    if (!die_exists(function))
        return NULL;
    const char *name = die_name(function), *linkage_name = die_linkage_name(function);
    if (!name)
        return linkage_name ? name_of_symbol(arena, linkage_name) : NULL;
    switch (function.unit->language) {
    case LANGUAGE_CPP: {
        const char *plain = linkage_name ? name_of_symbol(arena, linkage_name) : NULL;
        return plain && !text_starts_with(plain, "_Z") ? plain
                                                       : name_in_scope_of(arena, function, name);
    }
    case LANGUAGE_RUST:
    case LANGUAGE_FORTRAN:
    case LANGUAGE_D:
        return name_in_scope_of(arena, function, name);
    case LANGUAGE_ADA:
        return ada_name(arena, name);
    case LANGUAGE_CRYSTAL:
    case LANGUAGE_GO:
        return name;
    default:
        return name_of_symbol(arena, linkage_name ? linkage_name : name);
    }
}
