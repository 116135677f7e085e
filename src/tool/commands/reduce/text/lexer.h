/* lexer.h: splits a source's text into tokens and comments, and pairs nothing. */
#pragma once

#include "tool/commands/reduce/text/source.h"

// The source has its language and its text.
void lex(struct arena *arena, struct source *source);
