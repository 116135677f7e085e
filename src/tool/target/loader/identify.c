#include "tool/target/loader/identify.h"

#include "engine/base/file.h"
#include "tool/target/loader/machines.h"
#include "tool/target/loader/script.h"

enum { HEAD_SIZE = 512 };

static bool has_magic(struct bytes file, size_t offset, const char *magic, size_t size)
{
    return bytes_equal(bytes_clip(file, offset, size),
                       (struct bytes){(const uint8_t *)magic, size});
}

#define MAGIC(offset, magic) has_magic(file, offset, magic, sizeof(magic) - 1)

static const struct message *kind_of_bytes(struct arena *arena, struct bytes file)
{
    const struct {
        bool matches;
        const struct message *what;
    } kinds[] = {
        {MAGIC(0, "MZ"), PHRASE("is-windows-program", "a Windows program")},
        {MAGIC(0, "\xcf\xfa\xed\xfe") || MAGIC(0, "\xce\xfa\xed\xfe"),
         PHRASE("is-mach-o", "a macOS program (Mach-O)")},
        {MAGIC(0, "\xca\xfe\xba\xbe\0\0\0\x02"),
         PHRASE("is-universal-mach-o", "a macOS program (universal Mach-O)")},
        {MAGIC(0, "\xca\xfe\xba\xbe"), PHRASE("is-java-class", "a Java class")},
        {MAGIC(0, "\0asm"), PHRASE("is-webassembly", "a WebAssembly module")},
        {MAGIC(0, "BC\xc0\xde"),
         PHRASE("is-llvm-bitcode", "LLVM bitcode, which becomes code only when it is linked")},
        {MAGIC(0, "PK\x03\x04"), PHRASE("is-zip-archive", "a ZIP archive")},
        {MAGIC(0, "\x1f\x8b"), PHRASE("is-gzip-data", "gzip-compressed data")},
        {MAGIC(0, "\x28\xb5\x2f\xfd"), PHRASE("is-zstd-data", "zstd-compressed data")},
        {MAGIC(0, "\xfd\x37zXZ"), PHRASE("is-xz-data", "xz-compressed data")},
        {MAGIC(0, "BZh"), PHRASE("is-bzip2-data", "bzip2-compressed data")},
        {MAGIC(257, "ustar"), PHRASE("is-tar-archive", "a tar archive")},
        {MAGIC(0, "!<arch>\ndebian-binary"), PHRASE("is-debian-package", "a Debian package")},
        {MAGIC(0, "!<arch>\n"), PHRASE("is-static-archive", "a static archive")},
        {MAGIC(0, "\xed\xab\xee\xdb"), PHRASE("is-rpm-package", "an RPM package")},
        {MAGIC(0, "version https://git-lfs"),
         PHRASE("is-git-lfs-pointer", "a Git LFS pointer ('git lfs pull' fetches the file)")},
        {MAGIC(0, "<!DOCTYPE") || MAGIC(0, "<!doctype") || MAGIC(0, "<html"),
         PHRASE("is-web-page", "a web page, perhaps from a failed download")},
        {MAGIC(0, "/* GNU ld script") || MAGIC(0, "INPUT") || MAGIC(0, "GROUP"),
         PHRASE("is-linker-script", "a linker script")},
    };
    struct script_line line;
    if (script_line_read(arena, file, &line))
        return MESSAGE(arena, "is-script", "a script for {interpreter:file}", line.interpreter);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (kinds[i].matches)
            return kinds[i].what;
    struct bytes head = bytes_clip(file, 0, HEAD_SIZE);
    for (size_t i = 0; i < head.size; i++)
        if (head.data[i] < '\t' || head.data[i] == 0x7f)
            return PHRASE("is-unknown-data", "data of an unknown kind");
    return PHRASE("is-plain-text", "text");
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

const struct message *identify_unsound_elf(struct arena *arena, const struct elf *elf)
{
    const char *path = elf->path;
    uint64_t missing = elf_missing_code_bytes(elf);
    if (elf->type == ET_CORE)
        return MESSAGE(arena, "core-not-checkable",
                       "{file} is a core dump; 'inquest core' reads those", path);
    if (elf_is_debug_file(elf))
        return MESSAGE(arena, "debug-file-not-checkable",
                       "{file} is a separate debug file, which holds no code", path);
    if (missing)
        return MESSAGE(arena, "elf-segments-cut-short",
                       "{file} is an ELF file that is cut short: it has {size:count} bytes of at "
                       "least {least:count}; copy it again",
                       path, elf->bytes.size, elf->bytes.size + missing);
    uint64_t start, end;
    elf_load_extent(elf, &start, &end);
    if (elf->cut_short && (elf->type == ET_REL || start == end))
        return MESSAGE(
            arena, "elf-tables-cut-short",
            "{file} is an ELF file that is cut short after {size:count} bytes; copy it again", path,
            elf->bytes.size);
    if (elf->type != ET_REL && ((elf->type != ET_EXEC && elf->type != ET_DYN) || start == end))
        return MESSAGE(arena, "elf-nothing-to-load", "{file} is an ELF file with nothing to load",
                       path);
    return NULL;
}

const struct message *identify_file(struct arena *arena, const char *root, const char *path)
{
    SCRATCH_ARENA(scratch);
    struct error err;
    struct bytes file;
    // What is no binary may be anyone's data, so even its name is private.
    if (!file_map(&scratch, root, path, &file, &err))
        return err.code
                   ? MESSAGE(arena, "cannot-open-input",
                             "cannot open {path:text}{? in {root:text}}: {errno}", path, root,
                             err.code)
                   : MESSAGE(arena, "input-not-regular", "{path:text} is not a regular file", path);
    if (!file.size)
        return MESSAGE(arena, "input-empty", "{path:text} is empty", path);
    if (!elf_has_magic(file))
        return MESSAGE(arena, "other-kind-than-elf",
                       "{path:text} is {kind:message}, not an ELF file", path,
                       kind_of_bytes(&scratch, file));
    const struct elf *elf = elf_parse(&scratch, file, path, &err);
    if (!elf)
        return message_copy(arena, err.cause);
    if (elf->type == ET_REL && !identify_unsound_elf(&scratch, elf))
        return MESSAGE(arena, "object-not-library",
                       "{file} is an object file, not a shared library", path);
    return identify_unsound_elf(arena, elf)
               ?: MESSAGE(arena, "program-not-library", "{file} is a program, not a shared library",
                          path);
}

const struct message *identify_architecture(struct arena *arena, const char *path,
                                            const struct elf *elf)
{
    return MESSAGE(arena, "built-for-architecture", "{file=it} is for {arch:message}", path,
                   architecture_name_of(arena, elf));
}

const struct message *identify_missing_interpreter(struct arena *arena, const char *path)
{
    return MESSAGE(arena, "interpreter-missing", "its interpreter {file} is missing", path);
}
