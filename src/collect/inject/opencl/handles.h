// Tables of structs that begin with an OpenCL handle, by which they are found. Hold the lock.
#pragma once

#include <search.h>
#include <stdbool.h>
#include <stdint.h>

static inline int sonde_cl_compare_handles(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t) * (void *const *)first, b = (uintptr_t) * (void *const *)second;
    return (a > b) - (a < b);
}

// NULL if there is none.
static inline void *sonde_cl_find(void *const *table, const void *handle)
{
    void **node = tfind(&handle, table, sonde_cl_compare_handles);
    return node ? *node : NULL;
}

// Returns the entry that the table now has for the handle: `entry`, an older one, or NULL if there
// is no memory.
static inline void *sonde_cl_insert(void **table, void *entry)
{
    void **node = tsearch(entry, table, sonde_cl_compare_handles);
    return node ? *node : NULL;
}

static inline void sonde_cl_remove(void **table, const void *handle)
{
    tdelete(&handle, table, sonde_cl_compare_handles);
}
