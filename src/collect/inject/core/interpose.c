#include "collect/inject/core/interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

extern sonde_original *const __start_sonde_originals[], *const __stop_sonde_originals[];

// For a program that found our wrapper of a function that its libc lacks.
static long missing_function(void)
{
    errno = ENOSYS;
    return -1;
}

// A lookup by version would pass over the user's own preloaded wrappers, which have none. So it is
// only used to choose between libc's two.
static void *look_up(const char *symbol, const char *version)
{
    void *next = dlsym(RTLD_NEXT, symbol);
    if (!version)
        return next;
    void *first = dlvsym(RTLD_NEXT, symbol, SONDE_FIRST_GLIBC);
    if (strcmp(version, SONDE_FIRST_GLIBC) == 0)
        return first;
    void *wanted = next == first ? dlvsym(RTLD_NEXT, symbol, version) : NULL;
    return wanted ? wanted : next;
}

sonde_function sonde_original_find(sonde_original *original)
{
    int saved_errno = errno;
    sonde_function address = (sonde_function)look_up(original->symbol, original->version);
    if (!address) {
        dlerror();
        address = (sonde_function)missing_function;
    }
    atomic_store_explicit(&original->address, address, memory_order_relaxed);
    errno = saved_errno;
    return address;
}

void sonde_original_find_all(void)
{
    for (sonde_original *const *at = __start_sonde_originals; at != __stop_sonde_originals; at++)
        sonde_original_address(*at);
}
