// What the libFuzzer targets share.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "core/base/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// A file in memory with this content.
static inline int memory_file(const void *data, size_t size)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    if (fd < 0 || !sonde_write_all(fd, data, size))
        abort();
    return fd;
}
