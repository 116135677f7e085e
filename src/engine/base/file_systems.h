/* file_systems.h: the kernel's numbers for statfs(2). A musl toolchain may have no kernel headers,
 * so the engine and the library include none. */
#pragma once

enum {
    PROC_SUPER_MAGIC = 0x9fa0,
    SYSFS_MAGIC = 0x62656572,
    DEBUGFS_MAGIC = 0x64626720,
    TRACEFS_MAGIC = 0x74726163,
};
