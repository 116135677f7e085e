/* definer.h: records the definitions of one unit, each in the scope that its kind gives it. */
#pragma once

#include "tool/commands/reduce/text/names.h"

struct definer {
    struct arena *arena;
    struct names *names;
    const struct unit *units;
    const struct source *source;
    uint32_t unit, first;
    uint32_t end; // of its header: the tokens before its first child
};

// Each takes the token of the name. A public name is also seen from other scopes and files.
void define_in(struct definer *definer, uint32_t token, uint32_t scope, bool is_public);
// In the enclosing block. It gives the unit its shape.
void define_here(struct definer *definer, uint32_t token, enum unit_shape shape);
// In the enclosing function, unless it is there already.
void define_by_assignment(struct definer *definer, uint32_t token);

// Namespaces are no scopes.
uint32_t enclosing_scope(const struct definer *definer, bool skips_blocks);
