#include "collect/inject/core/interpose.h"

#include <errno.h>

#include "collect/inject/core/symbols.h"

extern sonde_original *const __start_sonde_originals[], *const __stop_sonde_originals[];

// For a program that found our wrapper of a function that its libc lacks.
static long missing_function(void)
{
    errno = ENOSYS;
    return -1;
}

sonde_function sonde_original_find(sonde_original *original)
{
    void *found = sonde_symbols_find_next(original->symbol, original->version);
    // An older libc has only the first version.
    if (!found && original->version)
        found = sonde_symbols_find_next(original->symbol, NULL);
    sonde_function address = found ? (sonde_function)found : (sonde_function)missing_function;
    atomic_store_explicit(&original->address, address, memory_order_relaxed);
    return address;
}

void sonde_original_find_all(void)
{
    for (sonde_original *const *at = __start_sonde_originals; at != __stop_sonde_originals; at++)
        sonde_original_address(*at);
}
