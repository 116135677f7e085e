/* descriptors.h: lets a job open files in a process that has used up its descriptors.
 *
 * The job then runs on a thread with a private copy of the descriptor table, in which some are
 * closed, so the program loses none. That thread stands in for the caller, which waits.
 *
 * Signals: safe. Needs the side stack, and lends the job most of it. */
#pragma once

// `kept` is a descriptor that the job will write to.
void descriptors_run(void (*job)(void *), void *data, int kept);
