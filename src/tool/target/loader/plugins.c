#include "tool/target/loader/plugins.h"

#include "engine/base/text.h"
#include "tool/target/loader/script.h"

#include <unistd.h>

bool plugins_use_host(struct checker *checker, const char *name, struct error *err)
{
    const struct message *why;
    const char *path =
        access(name, F_OK) == 0 ? NULL : program_find(checker->arena, checker->target, name);
    checker->host = check_load_host(checker, path ?: name, &why);
    return checker->host || error_pass_on(err, 0, why);
}

static bool has_symbol(const struct elf_binary *binary, const char *prefix, bool defined)
{
    for (size_t i = 0; binary && i < binary->symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&binary->symbols, i);
        if ((symbol.section != SHN_UNDEF) == defined && text_starts_with(symbol.name, prefix))
            return true;
    }
    return false;
}

static bool load_has_symbol(const struct load *load, const char *prefix, bool defined)
{
    vector_for_each (object, &load->objects)
        if (has_symbol((*object)->binary, prefix, defined))
            return true;
    return false;
}

const struct load *plugins_find_host(const struct checker *checker, char *const *paths)
{
    const char *program = NULL;
    bool has_library = false;
    for (; *paths; paths++) {
        SCRATCH_ARENA(scratch);
        const struct elf_binary *binary = binary_open(&scratch, NULL, *paths, NULL);
        if (binary && binary_is_program(binary) && program)
            return NULL;
        if (binary && binary_is_program(binary))
            program = *paths;
        else
            has_library |= binary && binary->elf->type == ET_DYN;
    }
    const struct message *why;
    const struct load *host =
        program && has_library ? check_load_host(checker, program, &why) : NULL;
    return host && !host->missing.count && load_has_symbol(host, "dlopen", false) ? host : NULL;
}

bool plugins_may_be_for(const struct load *host, const char *path)
{
    static const char *const runtimes[] = {"Py",  "_Py",  "Perl_", "napi_", "node_module_",
                                           "rb_", "lua_", "zend_", "Rf_",   "Tcl_"};
    SCRATCH_ARENA(scratch);
    const struct elf_binary *library = binary_open(&scratch, NULL, path, NULL);
    if (!library || architecture_of(library->elf) != host->architecture ||
        text_contains(library->soname, ".so.") || load_find(host, path_base_name(path)))
        return false;
    for (size_t i = 0; i < COUNT(runtimes); i++)
        if (has_symbol(library, runtimes[i], false) && !load_has_symbol(host, runtimes[i], true))
            return false;
    return true;
}
