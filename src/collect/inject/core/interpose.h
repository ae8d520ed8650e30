// Stands in for a libc function, and finds the one that it hides.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#if defined(__x86_64__)
#define SONDE_FIRST_GLIBC "GLIBC_2.2.5"
#else
#define SONDE_FIRST_GLIBC "GLIBC_2.17"
#endif

typedef void (*sonde_function)(void);

typedef struct {
    _Atomic sonde_function address;
    const char *symbol;
    const char *version; // NULL unless libc has two that behave differently.
} sonde_original;

sonde_function sonde_original_find(sonde_original *original);
// Looking up is unsafe while another thread unloads a library, so the constructor does it for all.
void sonde_original_find_all(void);

static inline sonde_function sonde_original_address(sonde_original *original)
{
    sonde_function address = atomic_load_explicit(&original->address, memory_order_relaxed);
    return __builtin_expect(address != NULL, 1) ? address : sonde_original_find(original);
}

#define SONDE_HIDES(id, name, wanted)                                                            \
    static sonde_original original_##id = {.symbol = (name), .version = (wanted)};               \
    __attribute__((used, section("sonde_originals"))) static sonde_original *const listed_##id = \
        &original_##id

// Starts the definition of a wrapper. Its name in C is not libc's, whose headers may rename that.
#define SONDE_EXPORT(type, name, parameters)                                                    \
    __attribute__((visibility("default"))) type sonde_wrapper_##name parameters __asm__(#name); \
    type sonde_wrapper_##name parameters

// The same, for one that calls SONDE_ORIGINAL(name).
#define SONDE_WRAPPER(type, name, parameters) \
    SONDE_HIDES(name, #name, NULL);           \
    SONDE_EXPORT(type, name, parameters)

// The same, for one version of `name`. `at` is "@@" for the newest and "@" for the first.
#define SONDE_VERSIONED_WRAPPER(type, id, name, at, version, parameters) \
    SONDE_HIDES(id, #name, version);                                     \
    __asm__(".symver sonde_wrapper_" #id ", " #name at version);         \
    __attribute__((visibility("default"))) type sonde_wrapper_##id parameters

#define SONDE_ORIGINAL(id) ((__typeof__(&sonde_wrapper_##id))sonde_original_address(&original_##id))
