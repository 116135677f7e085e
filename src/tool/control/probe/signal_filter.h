/* signal_filter.h: has an x86-64 process stop just before it may begin to care about SIGTRAP.
 *
 * A trap unblocks SIGTRAP, so only the rest of the mask can tell whether it was blocked. Programs
 * block it along with all else or not at all, and two witnesses tell which: SIGSTKFLT, which nobody
 * names, and SIGILL, which is spared along with it by those who spare the signals of faults.
 *
 * Each place that makes the system call rt_sigaction or rt_sigprocmask jumps to a few instructions
 * of ours, which make no system call and touch no stack. They pass a `nop`, the alarm, if the call
 * gives SIGTRAP an action or has a mask with only some of the three. Without a breakpoint there
 * they do nothing, and they are left in place. So does prctl with PR_SET_DUMPABLE, after which a
 * forked child would have traps that we cannot reach.
 *
 * Memory: the sites hold no pointers. */
#pragma once

#include "engine/elf/elf.h"
#include "engine/unwind/snapshot.h"
#include "tool/target/dump/live_thread.h"

enum { SIGNAL_SITE_LIMIT = 64, SIGNAL_SITE_SIZE = 40 };

// In one file, by offsets in it.
struct signal_sites {
    uint64_t code_start, code_end;
    bool is_static; // the file is a program that has no loader
    size_t count;
    struct signal_site {
        uint64_t offset;
        uint8_t code[SIGNAL_SITE_SIZE]; // up to the `syscall`, and with it
        uint8_t size;
        bool is_any_call; // it is the C library's syscall(), or a prctl
    } items[SIGNAL_SITE_LIMIT];
};

void signal_sites_find(const struct elf *elf, bool is_c_library, struct signal_sites *out);

// The process has one thread, which is stopped at a trap, and `code` is the file's mapping. Returns
// the address of the alarm, or 0 on failure.
uint64_t signal_filter_install(const struct signal_sites *sites, const struct mapping *code,
                               const struct live_registers *registers, int memory_fd);

// Of a stopped thread: whether the witnesses are true to its mask.
bool signal_witnesses_hold(int tid);

// After a trap: blocks SIGTRAP again if the witnesses say so, and returns whether they do.
bool signal_witnesses_restore(int tid);

// At the alarm: whether the call leaves SIGTRAP's action the default, the witnesses true and
// the memory open to us.
bool signal_call_is_harmless(const struct live_registers *registers, bool may_trace_all);
