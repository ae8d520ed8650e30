// A map that keeps only its recent keys, so that its memory is bounded. What waits for a launch, an
// unlock or a peer comes soon after it.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct sonde_recent sonde_recent;

// This many of the latest keys are kept.
#define SONDE_RECENT_KEYS (1 << 18)

sonde_recent *sonde_recent_new(size_t value_size);
// A value is valid until the next put. NULL if absent.
void *sonde_recent_find(sonde_recent *map, uint64_t scope, uint64_t id);
// Room for a new value, which the caller fills in.
void *sonde_recent_replace(sonde_recent *map, uint64_t scope, uint64_t id);
// The key's value, which is zeroed if the key is new.
void *sonde_recent_put(sonde_recent *map, uint64_t scope, uint64_t id);
void sonde_recent_free(sonde_recent *map);
