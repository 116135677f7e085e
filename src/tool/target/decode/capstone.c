#include "tool/target/decode/capstone.h"

#include "engine/base/writer.h"

#if HAVE_CAPSTONE
#define CAPSTONE_AARCH64_COMPAT_HEADER // from version 6 on, for the name CS_ARCH_ARM64
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pthread.h>

static struct {
    pthread_mutex_t lock;
    bool was_tried;
    csh handle;
    cs_insn *instruction; // NULL unless all is ready
    __typeof__(cs_disasm_iter) *disassemble;
} capstone = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void load(void)
{
    char name[32];
    buffer_printf(name, sizeof name, "libcapstone.so.%d", CS_API_MAJOR);
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return;
    __typeof__(cs_open) *open_handle = dlsym(library, "cs_open");
    __typeof__(cs_malloc) *allocate = dlsym(library, "cs_malloc");
    capstone.disassemble = dlsym(library, "cs_disasm_iter");
    if (open_handle && allocate && capstone.disassemble &&
        open_handle(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone.handle) == CS_ERR_OK)
        capstone.instruction = allocate(capstone.handle);
}

bool capstone_is_present(void)
{
    pthread_mutex_lock(&capstone.lock);
    if (!capstone.was_tried)
        load();
    capstone.was_tried = true;
    pthread_mutex_unlock(&capstone.lock);
    return capstone.instruction != NULL;
}

bool capstone_disassemble(struct bytes code, uint64_t address, struct disassembly *out)
{
    if (!capstone_is_present())
        return false;
    pthread_mutex_lock(&capstone.lock);
    cs_insn *in = capstone.instruction;
    bool is_known = capstone.disassemble(capstone.handle, &code.data, &code.size, &address, in) &&
                    buffer_printf(out->mnemonic, sizeof out->mnemonic, "%s", in->mnemonic) &&
                    buffer_printf(out->operands, sizeof out->operands, "%s", in->op_str);
    pthread_mutex_unlock(&capstone.lock);
    return is_known;
}

#else

bool capstone_is_present(void)
{
    return false;
}

bool capstone_disassemble(struct bytes code, uint64_t address, struct disassembly *out)
{
    return false;
}

#endif
