/* core_own_note.h: the note that makes an ELF core a small one, and has all of a snapshot that the
 * kernel's notes have no place for.
 *
 * A debugger reads zeroes in a segment that has no contents. So a small core has segments only for
 * the memory that it knows, and lists the mappings here. The note is little-endian:
 *
 *     u32 version, u32 flags, u32 pid, u32 inner pid, text panic message
 *     list of the command's words: text
 *     list of threads: u32 id, u32 inner id, u64 known registers, u8 in a call, u64 call, text name
 *     list of mappings: u64 start, end and offset, u8 access, u8 flags, text path
 *     two lists of ranges, the stale and the unreadable: u64 start and end
 *     text: a JSON array of what was incomplete already
 *     if a flag says so, the C++ throws that were recorded, each with its registers and stack
 *
 * A list begins with its u32 count, and a text ends with a NUL. */
#pragma once

#include "engine/base/sorted.h"
#include "engine/unwind/snapshot.h"

#define OWN_NOTE_OWNER "INQUEST"
enum { OWN_NOTE_TYPE = 0x494e5154, OWN_NOTE_VERSION = 1 }; // gdb takes a small type for its own

// `stale` was read after the process had run on. `unreadable` was asked for, and was not there.
struct bytes own_note_make(struct arena *arena, const struct snapshot *snapshot,
                           const range_table *stale, const range_table *unreadable);
