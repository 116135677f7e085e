// Why the loader takes one copy of a library, when another would do.
#include "tool/target/loader/file_check.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/must.h"

// NULL if the system's own search found it, or that is not known.
static const struct message *source_message(struct arena *arena, struct library_source source)
{
    if (source.list == LIST_RPATH || source.list == LIST_RUNPATH)
        return MESSAGE(arena, "path-list-of", "the {tag:word} of {file}",
                       source.list == LIST_RPATH ? "RPATH" : "RUNPATH", source.owner->path);
    if (source.list == LIST_NONE)
        return NULL;
    return MESSAGE(arena, "path-variable", "{variable:word}",
                   source.list == LIST_PRELOAD ? "LD_PRELOAD" : "LD_LIBRARY_PATH");
}

static void explain_choice(struct file_check *in, struct problem *problem,
                           const struct loaded *library)
{
    const struct message *source = source_message(in->scratch, library->source);
    const struct loaded *user = library->resident ? library->resident->needed_by : NULL;
    if (library->resident)
        ADD_EVIDENCE(in->arena, problem, "copy-loaded-first",
                     "{file} was loaded first{?, for {user:file}}{?, through {source:message}}",
                     library->path, user ? user->path : NULL, source);
    else if (source)
        ADD_EVIDENCE(in->arena, problem, "copy-found-through",
                     "the loader finds {file} through {source:message}", library->path, source);
}

static const struct loaded *find_better_copy(struct file_check *in, const struct loaded *asker,
                                             const char *name, const char *version,
                                             const char *symbol)
{
    loaded_list copies = load_copies(&in->load, asker, name);
    struct symbol_query query = symbol_query_for(symbol ?: "", NULL);
    vector_for_each (copy, &copies)
        if (!(*copy)->stand_in && (version ? binary_defines_version((*copy)->binary, version)
                                           : binary_defines_symbol((*copy)->binary, &query)))
            return *copy;
    return NULL;
}

bool explain_copy(struct file_check *in, struct problem *problem, const struct loaded *asker,
                  const char *name, const char *version, const char *symbol)
{
    const struct loaded *library = load_find(&in->load, name);
    if (!library || !library->binary || library->stand_in)
        return false;
    const struct loaded *better = find_better_copy(in, asker, name, version, symbol);
    if (better && better->binary->identity == library->binary->identity)
        better = NULL; // it has the symbol, but in another version
    if (better || version)
        explain_choice(in, problem, library);
    if (!better)
        return false;
    problem->culprit = must(arena_strdup(in->arena, library->path));
    ADD_EVIDENCE(in->arena, problem, "other-copy-would-do", "{file} has it, but is not used",
                 better->path);
    // A second C library does not work with the loader of the first.
    if (text_starts_with(version, "GLIBC_"))
        return false;
    problem->remedy =
        MESSAGE(in->arena, "prefer-other-copy", "update {file}, or run with LD_PRELOAD={path:text}",
                library->path, shell_quote(in->scratch, better->path));
    return true;
}
