/* runtime.h: what the readers of several runtimes share. */
#pragma once

#include "engine/base/writer.h"
#include "engine/unwind/space.h"

// The module that exports `symbol`: a library whose name has that prefix, or the program itself.
// No other file is opened, so a process without the runtime pays next to nothing.
struct module *runtime_find(struct space *space, const char *library_prefix, const char *symbol);

// Whether the path of any mapped code contains a word. It opens no file.
bool runtime_is_likely(const struct snapshot *snapshot, const char *word);

// The address of a symbol, or 0.
uint64_t runtime_symbol(struct module *module, const char *name);

// Steps from an x86-64 frame whose return address lies just below `cfa`. With `saved_fp`, the
// caller's frame pointer lies below that. False unless it leads to code.
bool runtime_step(struct space *space, struct frame *frame, uint64_t cfa, bool saved_fp,
                  struct frame *caller);

// The same, for a frame that keeps a frame pointer.
bool runtime_step_by_fp(struct space *space, struct frame *frame, struct frame *caller);

// Whether the word at `slot` is an address that follows a call.
bool runtime_holds_return_address(struct space *space, uint64_t slot);
