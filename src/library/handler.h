/* handler.h: the crash handler: which signals are crashes, which thread reports, and what happens
 * afterwards. Its public part is in inquest.h.
 *
 * The program's own handler has each signal first. A report is written only once the process is
 * sure to end, and from then on no other thread may end it in another way.
 *
 * Signals: safe. */
#pragma once

#include <sys/types.h>

// For the functions that stand in for libc's. None returns while another thread reports. The last
// two report a fault whose handler is ending the process.
void handler_before_change(void);
void handler_before_exit(void);
void handler_before_kill(pid_t pid, int signal);
