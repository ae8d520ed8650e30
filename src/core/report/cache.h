// Recently used chunks and summaries, within a budget. Thread-safe.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct sonde_cache sonde_cache;

typedef void *(*sonde_ref_function)(void *value);

// How to share a cached value.
typedef struct {
    sonde_ref_function ref;
    GDestroyNotify unref;
} sonde_cached_type;

sonde_cache *sonde_cache_new(size_t budget);
void sonde_cache_free(sonde_cache *cache);

// A new reference, or NULL.
void *sonde_cache_get(sonde_cache *cache, uint64_t key);
// Takes a reference of its own.
void sonde_cache_put(sonde_cache *cache, uint64_t key, void *value, const sonde_cached_type *type,
                     size_t footprint);
