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

// Neither a library for linking, nor a module of a runtime that the host lacks.
static bool may_be_plugin_of(const struct load *host, const char *path)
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

static const struct load *find_host(const struct checker *checker,
                                    const struct check_results *results)
{
    const struct diagnosis *program = NULL;
    bool has_library = false;
    vector_for_each (file, &results->files) {
        if ((*file)->kind == KIND_PROGRAM && program)
            return NULL;
        program = (*file)->kind == KIND_PROGRAM ? *file : program;
        has_library |= (*file)->kind == KIND_LIBRARY;
    }
    const struct message *why;
    const struct load *host =
        program && has_library ? check_load_host(checker, program->path, &why) : NULL;
    return host && !host->missing.count && load_has_symbol(host, "dlopen", false) ? host : NULL;
}

// The host may open that one first, and share its symbols or its name.
static bool other_library_may_help(const struct check_results *results,
                                   const struct diagnosis *plugin)
{
    const struct problem *problem = plugin->problems.items[0];
    if (!text_equal(problem->id, "missing-symbol"))
        return false;
    struct symbol_query query = symbol_query_for(problem->symbols.items[0], NULL);
    vector_for_each (file, &results->files) {
        SCRATCH_ARENA(scratch);
        const struct elf_binary *other =
            (*file)->kind == KIND_LIBRARY ? binary_open(&scratch, NULL, (*file)->path, NULL) : NULL;
        if (other && binary_defines_symbol(other, &query))
            return true;
    }
    return false;
}

static void mark_unsure(struct arena *arena, struct diagnosis *plugin)
{
    plugin->verdict = VERDICT_UNSURE;
    vector_for_each (problem, &plugin->problems) {
        (*problem)->verdict = VERDICT_UNSURE;
        (*problem)->summary = message_uncertain_if(arena, (*problem)->summary, true);
    }
    diagnosis_add_note(
        arena, plugin,
        PHRASE("host-inferred",
               "the only program there is taken for its host; --host names another"));
}

void plugins_reconsider(struct checker *checker, struct check_results *results, bool are_named)
{
    if (checker->host || !(checker->host = find_host(checker, results)))
        return;
    vector_for_each (file, &results->files) {
        const struct message *why;
        struct diagnosis *hosted =
            (*file)->kind == KIND_LIBRARY && may_be_plugin_of(checker->host, (*file)->path)
                ? check_file(checker, (*file)->path, &why)
                : NULL;
        bool is_worse =
            hosted && hosted->verdict == VERDICT_FAILS && (*file)->verdict != VERDICT_FAILS;
        if (!hosted || (is_worse && other_library_may_help(results, hosted)))
            continue;
        if (is_worse && !are_named)
            mark_unsure(checker->arena, hosted);
        *file = hosted;
    }
    checker->host = NULL;
}
