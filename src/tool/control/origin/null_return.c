#include "tool/control/origin/null_return.h"

#include "engine/base/text.h"
#include "engine/module/owner.h"
#include "tool/explain/function_body.h"
#include "tool/support/must.h"

#include <regex.h>

enum { SEARCHED_STEPS = 16, LONGEST_LINE = 400 };

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool does = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return does;
}

// The head of a loop or a test, the end of a block, or the return of an address or a variable.
static bool makes_no_null(const char *line)
{
    return matches("^\\s*(\\}\\s*|return &[^?]*|return [a-z_0-9]+;\\s*|"
                   "for ?\\(.*\\)[ {]*|(\\} )?(else )?(if|while) ?\\(([^=]|[=!<>]=)*\\)[ {]*)$",
                   line) &&
           !matches("^\\s*return (0|nullptr);|^\\s*for.*(NULL|nullptr)", line);
}

// Whether control came from the statements just above this return, and so from no other's.
static bool follows_its_own_test(struct scenery *scenery, struct replay_step *step,
                                 const struct report_origin *origin, unsigned earlier_return)
{
    for (int i = 0; i < SEARCHED_STEPS && (step = step_before(&scenery->history, step)); i++) {
        const struct place *place = space_place(scenery->space, step->cpu.pc);
        for (size_t k = 0; place && k < place->calls.count; k++) {
            const struct source_call *call = &place->calls.items[k];
            unsigned line = call->position.line;
            if (text_equal(call->function, origin->function) && line && line != origin->line)
                return line > earlier_return && line < origin->line;
        }
    }
    return false;
}

struct null_return null_return_at(struct scenery *scenery, struct analysis *analysis,
                                  struct replay_step *step, struct source_file *file,
                                  const struct report_origin *origin)
{
    const struct place *place = space_place(scenery->space, step->cpu.pc);
    const struct source_call *call = place_own_call(place);
    struct function_body body;
    struct bytes line;
    if (!call || !call->scope_count || !text_equal(call->function, origin->function) ||
        !dwarf_is_optimised(place->function) ||
        !text_equal(dwarf_declared_position(call->scopes[0]).file, origin->file) ||
        !function_body_read(analysis, call->scopes[0], step->cpu.pc, &body) ||
        !body.null_return_count || !source_line_at(file, origin->line, &line))
        return (struct null_return){0};
    bool is_alone = body.null_return_count == 1 && !body.has_other_null;
    for (unsigned i = 0; i < body.null_return_count; i++)
        if (body.null_returns[i] == origin->line)
            return (struct null_return){
                .is_one_of_several =
                    !is_alone &&
                    !follows_its_own_test(scenery, step, origin, i ? body.null_returns[i - 1] : 0)};
    if (!makes_no_null(must(arena_strndup(&scenery->arena, (const char *)line.data,
                                          min_u64(line.size, LONGEST_LINE)))))
        return (struct null_return){0};
    return (struct null_return){.line = is_alone ? body.null_returns[0] : 0,
                                .is_one_of_several = !is_alone};
}
