/* clauses.h: the words that Inquest itself says, which a redacted document may repeat.
 *
 * A sentence is kept for as long as it is one of these clauses after another. In a clause:
 *
 *     {a|b}  the first of these that fits      %f  a function on a stack, or a module
 *     %n     a count, size, pid or the like    %v  a variable, or another name in the code
 *     %a     an address; kept only near NULL   %p  a system package
 *     %s     a signal or an x86 extension      %*  anything, which is hidden
 *
 * The last four run up to the words that follow them, or else to the end. */
#pragma once

extern const char *const known_clauses[]; // ends with NULL
