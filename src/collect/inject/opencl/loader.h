// Telling what a loader can do. None has a way to ask, but each holds the names of the variables
// that it reads.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <string.h>

static inline bool sonde_cl_loader_reads(const struct dl_phdr_info *loader, const char *variable)
{
    for (int i = 0; i < loader->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &loader->dlpi_phdr[i];
        const void *start = (const void *)(loader->dlpi_addr + part->p_vaddr);
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem(start, part->p_filesz, variable, strlen(variable) + 1))
            return true;
    }
    return false;
}
