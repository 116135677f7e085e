#include "tool/target/loader/identify.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

enum { HEAD_SIZE = 512 };

#define MAGIC(offset, bytes, what)                                                                 \
    {                                                                                              \
        offset, bytes, sizeof(bytes) - 1, what                                                     \
    }

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *what;
} magics[] = {
    MAGIC(0, "MZ", "a Windows program"),
    MAGIC(0, "\xcf\xfa\xed\xfe", "a macOS program (Mach-O)"),
    MAGIC(0, "\xce\xfa\xed\xfe", "a macOS program (Mach-O)"),
    MAGIC(0, "\xca\xfe\xba\xbe\0\0\0\x02", "a macOS program (universal Mach-O)"),
    MAGIC(0, "\xca\xfe\xba\xbe", "a Java class"),
    MAGIC(0, "\0asm", "a WebAssembly module"),
    MAGIC(0, "BC\xc0\xde", "LLVM bitcode, which becomes code only when it is linked"),
    MAGIC(0, "PK\x03\x04", "a ZIP archive"),
    MAGIC(0, "\x1f\x8b", "gzip-compressed data"),
    MAGIC(0, "\x28\xb5\x2f\xfd", "zstd-compressed data"),
    MAGIC(0, "\xfd\x37zXZ", "xz-compressed data"),
    MAGIC(0, "BZh", "bzip2-compressed data"),
    MAGIC(257, "ustar", "a tar archive"),
    MAGIC(0, "!<arch>\ndebian-binary", "a Debian package"),
    MAGIC(0, "!<arch>\n", "a static archive"),
    MAGIC(0, "\xed\xab\xee\xdb", "an RPM package"),
    MAGIC(0, "version https://git-lfs", "a Git LFS pointer ('git lfs pull' fetches the file)"),
    MAGIC(0, "<!DOCTYPE", "a web page, perhaps from a failed download"),
    MAGIC(0, "<!doctype", "a web page, perhaps from a failed download"),
    MAGIC(0, "<html", "a web page, perhaps from a failed download"),
    MAGIC(0, "/* GNU ld script", "a linker script"),
    MAGIC(0, "INPUT", "a linker script"),
    MAGIC(0, "GROUP", "a linker script"),
};

const char *script_interpreter(struct arena *arena, struct bytes file)
{
    if (file.size < 2 || memcmp(file.data, "#!", 2) != 0)
        return NULL;
    char *line =
        must(arena_strndup(arena, (const char *)file.data + 2, min_u64(file.size - 2, 254)));
    line += strspn(line, " \t");
    return strsep(&line, " \t\n");
}

static const char *kind_of_bytes(struct arena *arena, struct bytes file)
{
    const char *interpreter = script_interpreter(arena, file);
    if (interpreter)
        return arena_printf(arena, "a script for %s", interpreter);
    for (size_t i = 0; i < COUNT(magics); i++)
        if (bytes_equal(bytes_clip(file, magics[i].offset, magics[i].size),
                        (struct bytes){(const uint8_t *)magics[i].bytes, magics[i].size}))
            return magics[i].what;
    struct bytes head = bytes_clip(file, 0, HEAD_SIZE);
    for (size_t i = 0; i < head.size; i++)
        if (head.data[i] < '\t' || head.data[i] == 0x7f)
            return "data of an unknown kind";
    return "text";
}

uint64_t elf_missing_code_bytes(const struct elf *elf)
{
    uint64_t end = 0;
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_LOAD && elf->segments[i].file_size)
            end = max_u64(end, elf->segments[i].offset + elf->segments[i].file_size);
    return end > elf->bytes.size ? end - elf->bytes.size : 0;
}

bool elf_is_debug_file(const struct elf *elf)
{
    const struct elf_section *text = elf_find_section(elf, ".text");
    return text ? text->type == SHT_NOBITS
                : !elf->segment_count && elf_find_section(elf, ".debug_str") &&
                      !elf_find_section(elf, ".symtab");
}

const char *identify_unsound_elf(struct arena *arena, const struct elf *elf)
{
    const char *path = elf->path;
    uint64_t missing = elf_missing_code_bytes(elf);
    if (elf->type == ET_CORE)
        return arena_printf(arena, "%s is a core dump; 'inquest core' reads those", path);
    if (elf_is_debug_file(elf))
        return arena_printf(arena, "%s is a separate debug file, which holds no code", path);
    if (missing)
        return arena_printf(arena,
                            "%s is an ELF file that is cut short: it has %'zu bytes of at least "
                            "%'llu; copy it again",
                            path, elf->bytes.size, (unsigned long long)elf->bytes.size + missing);
    uint64_t start, end;
    elf_load_extent(elf, &start, &end);
    if (elf->cut_short && (elf->type == ET_REL || start == end))
        return arena_printf(arena,
                            "%s is an ELF file that is cut short after %'zu bytes; copy it again",
                            path, elf->bytes.size);
    if (elf->type != ET_REL && ((elf->type != ET_EXEC && elf->type != ET_DYN) || start == end))
        return arena_printf(arena, "%s is an ELF file with nothing to load", path);
    return NULL;
}

const char *identify_file(struct arena *arena, const char *root, const char *path)
{
    SCRATCH_ARENA(scratch);
    struct error err;
    struct bytes file;
    if (!file_map(&scratch, root, path, &file, &err))
        return must(arena_strdup(arena, err.message));
    if (file.size && !elf_has_magic(file))
        return arena_printf(arena, "%s is %s, not an ELF file", path,
                            kind_of_bytes(&scratch, file));
    const struct elf *elf = elf_parse(&scratch, file, path, &err);
    if (!elf)
        return must(arena_strdup(arena, err.message));
    const char *fault = identify_unsound_elf(arena, elf);
    return fault ? fault
                 : arena_printf(arena, "%s is %s, not a shared library", path,
                                elf->type == ET_REL ? "an object file" : "a program");
}
