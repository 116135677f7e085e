/* identify.h: says what a file is, when it is not something that can be checked or loaded. */
#pragma once

#include "engine/elf/elf.h"

// "app is a ZIP archive, not an ELF file". `root` is as for file_open.
const struct message *identify_file(struct arena *arena, const char *root, const char *path);

// The same for an ELF file that is cut short or holds no code to run; NULL for a sound one.
const struct message *identify_unsound_elf(struct arena *arena, const struct elf *elf);

// "libfoo.so is for aarch64". The path is NULL for "it".
const struct message *identify_architecture(struct arena *arena, const char *path,
                                            const struct elf *elf);
const struct message *identify_missing_interpreter(struct arena *arena, const char *path);

bool elf_is_debug_file(const struct elf *elf);

// How much of its segments lies past the end of the file.
uint64_t elf_missing_code_bytes(const struct elf *elf);
