#include "tool/target/loader/near_symbols.h"

#include "engine/base/text.h"
#include "engine/module/names.h"
#include "engine/module/place.h"
#include "tool/support/must.h"
#include "tool/target/loader/build_info.h"

enum { SYMBOLS_SOUGHT = 8, DEMANGLED_LIMIT = 20000 };

// A symbol as it reads, less all that tells one ABI of the standard library from another.
struct plain_symbol {
    const char *symbol;
    const char *name, *whole; // without parameters, and with
    bool is_cxx11, is_libcxx;
};

struct near_search {
    struct file_check *in;
    struct plain_symbol wanted;
    const char *identifier; // which any symbol of the same name contains
    size_t demangled;
    struct near_symbol best;
};

// The replacement is no longer than the part.
static void replace_all(char *text, const char *part, const char *replacement)
{
    size_t old = strlen(part), new = strlen(replacement);
    for (char *at = text; (at = strstr(at, part)); at += new) {
        memmove(at + new, at + old, strlen(at + old) + 1);
        for (size_t i = 0; i < new; i++)
            at[i] = replacement[i];
    }
}

static const char *without_abi(struct arena *arena, const char *name)
{
    static const char *const changes[][2] = {
        {" ", ""},
        {"__cxx11::", ""},
        {"[abi:cxx11]", ""},
        {"__1::", ""},
        {"std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string"},
        {"std::basic_ostream<char,std::char_traits<char>>", "std::ostream"},
        {"std::basic_istream<char,std::char_traits<char>>", "std::istream"},
    };
    char *text = must(arena_strdup(arena, name));
    for (size_t i = 0; i < COUNT(changes); i++)
        replace_all(text, changes[i][0], changes[i][1]);
    return text;
}

static struct plain_symbol spelling_of(struct arena *arena, const char *symbol)
{
    const char *whole = name_with_parameters(arena, symbol);
    return (struct plain_symbol){.symbol = symbol,
                                 .name = without_abi(arena, name_of_symbol(arena, symbol)),
                                 .whole = without_abi(arena, whole),
                                 .is_cxx11 = text_contains(whole, "cxx11"),
                                 .is_libcxx = text_contains(whole, "std::__1::")};
}

// The last one before any template arguments; "" for a name that has none in its symbol.
static const char *identifier_of(struct arena *arena, const struct plain_symbol *spelling)
{
    char *name = must(arena_strndup(arena, spelling->name, strcspn(spelling->name, "<")));
    const char *colon = strrchr(name, ':');
    const char *last = colon ? colon + 1 + (colon[1] == '~') : name;
    return text_contains(spelling->symbol, last) ? last : "";
}

static enum nearness compare(const struct plain_symbol *wanted, const struct plain_symbol *found)
{
    if (!text_equal(wanted->name, found->name))
        return NEAR_NOTHING;
    if (name_is_mangled(wanted->symbol) != name_is_mangled(found->symbol))
        return NEAR_OTHER_LINKAGE;
    if (!text_equal(wanted->whole, found->whole))
        return NEAR_OTHER_PARAMETERS;
    return wanted->is_libcxx != found->is_libcxx ? NEAR_OTHER_STANDARD_LIBRARY
           : wanted->is_cxx11 != found->is_cxx11 ? NEAR_OTHER_STRING_ABI
                                                 : NEAR_NOTHING;
}

static void offer(struct near_search *search, enum nearness kind, const struct loaded *owner,
                  const char *symbol)
{
    if (kind > search->best.kind)
        search->best = (struct near_symbol){
            .kind = kind, .wanted = search->wanted.symbol, .found = symbol, .owner = owner};
}

static void search_exports(struct near_search *search, const struct loaded *owner)
{
    const struct elf_symbols *symbols = &owner->binary->symbols;
    const char *wanted = search->wanted.symbol;
    for (size_t i = 0; i < symbols->count && search->demangled < DEMANGLED_LIMIT; i++) {
        struct symbol symbol = elf_symbol_at(symbols, i);
        if (symbol.section == SHN_UNDEF || !text_contains(symbol.name, search->identifier) ||
            text_equal(symbol.name, wanted) ||
            (!name_is_mangled(symbol.name) && !name_is_mangled(wanted)))
            continue;
        search->demangled++;
        struct plain_symbol found = spelling_of(search->in->scratch, symbol.name);
        offer(search, compare(&search->wanted, &found), owner, symbol.name);
    }
}

static void search_unexported(struct near_search *search, const struct loaded *owner)
{
    struct symbol_query query = symbol_query_for(search->wanted.symbol, NULL);
    struct elf_symbols symbols = elf_symbols_of(owner->binary->elf, SHT_SYMTAB);
    if (binary_defines_symbol(owner->binary, &query)) {
        if (owner->is_opened && !owner->resident)
            offer(search, NEAR_NOT_SHARED, owner, query.name);
        return;
    }
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if (symbol.section != SHN_UNDEF && text_equal(symbol.name, query.name))
            offer(search, NEAR_NOT_EXPORTED, owner, symbol.name);
    }
}

static void search_load(struct near_search *search, const struct load *load)
{
    for (size_t i = load == &search->in->load; load && i < load->objects.count; i++) {
        const struct loaded *owner = load->objects.items[i];
        if (!owner->binary || owner->stand_in)
            continue;
        if (!owner->is_opened || owner->resident)
            search_exports(search, owner);
        search_unexported(search, owner);
    }
}

struct near_symbol near_symbol_find(struct file_check *in, const text_list *missing)
{
    struct near_search search = {.in = in};
    bool is_left_to_host = in->diagnosis->kind == KIND_LIBRARY && !in->load.host;
    for (size_t i = 0, sought = 0; i < missing->count && sought < SYMBOLS_SOUGHT; i++) {
        if (is_left_to_host && !name_is_mangled(missing->items[i]))
            continue;
        sought++;
        search.wanted = spelling_of(in->scratch, missing->items[i]);
        search.identifier = identifier_of(in->scratch, &search.wanted);
        search_load(&search, &in->load);
        search_load(&search, in->load.host);
    }
    return search.best;
}

static void explain_abi(struct file_check *in, struct problem *problem, const struct loaded *asker,
                        const struct near_symbol *near)
{
    struct plain_symbol found = spelling_of(in->scratch, near->found);
    const char *name = found.name, *owner = near->owner->path;
    if (near->kind == NEAR_OTHER_STRING_ABI) {
        ADD_EVIDENCE(in->arena, problem, "other-string-abi",
                     "{file} defines {name} for the {age:word} ABI of std::string and std::list",
                     owner, name, found.is_cxx11 ? "new" : "old");
        problem->remedy = MESSAGE(in->arena, "match-string-abi",
                                  "rebuild {file} with -D_GLIBCXX_USE_CXX11_ABI={value:word}",
                                  asker->path, found.is_cxx11 ? "1" : "0");
    } else {
        const struct message *library = found.is_libcxx ? PHRASE("llvm-libcxx", "libc++")
                                                        : PHRASE("gnu-libstdcxx", "libstdc++");
        ADD_EVIDENCE(in->arena, problem, "other-standard-library",
                     "{file} defines {name} with the types of {library:message}", owner, name,
                     library);
        problem->remedy =
            MESSAGE(in->arena, "match-standard-library",
                    "rebuild {file} with -stdlib={library:message}", asker->path, library);
    }
}

// Where the function that was found is defined, if its file has debug info.
static struct source_position definition_of(struct arena *arena, const struct near_symbol *near)
{
    struct module *module = build_info_open(arena, near->owner->binary).module;
    struct symbol symbol;
    if (!module || !module_symbol_named(module, near->found, &symbol))
        return (struct source_position){0};
    struct die function = module_function_at(module, symbol.address);
    return die_exists(function) ? dwarf_declared_position(function) : (struct source_position){0};
}

bool near_symbol_explain(struct file_check *in, struct problem *problem, const struct loaded *asker,
                         const struct near_symbol *near)
{
    if (near->kind == NEAR_NOTHING)
        return false;
    struct arena *arena = in->arena;
    const char *owner = near->owner->path, *name = name_of_symbol(in->scratch, near->wanted);
    struct source_position at = definition_of(in->scratch, near);
    problem->culprit = must(arena_strdup(arena, owner));
    if (near_symbol_is_of_other_abi(near)) {
        explain_abi(in, problem, asker, near);
    } else if (near->kind == NEAR_NOT_SHARED) {
        ADD_EVIDENCE(arena, problem, "symbol-not-shared",
                     "{file} defines {name}, but was opened without RTLD_GLOBAL", owner, name);
        problem->remedy = MESSAGE(arena, "link-or-open-globally",
                                  "link {file} with {library:file}, or open that with RTLD_GLOBAL",
                                  asker->path, owner);
    } else if (near->kind == NEAR_NOT_EXPORTED) {
        ADD_EVIDENCE(arena, problem, "symbol-not-exported",
                     "{file} has {name}{? at {source:file}:{line}}, but does not export it", owner,
                     name, at.file, at.line);
        problem->remedy = MESSAGE(
            arena, "export-symbol",
            "see that it is neither static nor hidden{?, and link {program:file} with -rdynamic}",
            binary_is_program(near->owner->binary) ? owner : NULL);
    } else {
        ADD_EVIDENCE(
            arena, problem, "symbol-declared-otherwise",
            "it asks for {wanted:name}, and {file} defines {found:name}{? at {source:file}:{line}}",
            name_with_parameters(in->scratch, near->wanted), owner,
            name_with_parameters(in->scratch, near->found), at.file, at.line);
        problem->remedy =
            near->kind == NEAR_OTHER_LINKAGE
                ? PHRASE("declare-extern-c", "declare it extern \"C\" on both sides")
                : MESSAGE(arena, "rebuild-with-headers",
                          "rebuild {file} with the headers of this very {library:file}",
                          asker->path, owner);
    }
    return true;
}
