#include "analysis/diagnosis/graph/recent.h"

#include <stdbool.h>
#include <string.h>

// Entries are numbered from 1 as they come, and the value follows each.
typedef struct {
    uint64_t scope, id;
    uint64_t older; // The entry before it in its bucket.
} entry;

// New entries overwrite the oldest, which ends the chains that lead to them. Nothing is ever
// removed or rehashed: with a GHashTable, that took a tenth of a whole diagnosis.
struct sonde_recent {
    size_t entry_size;
    uint64_t count;
    uint64_t *buckets; // The latest entry of each.
    char *entries;
};

static uint64_t *bucket_of(const sonde_recent *map, uint64_t scope, uint64_t id)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    // Consecutive ids stay neighbours, which spares the cache.
    uint64_t hash = id + (((scope << 40 ^ id / SONDE_RECENT_KEYS) * golden_ratio) >> 32);
    return &map->buckets[hash % SONDE_RECENT_KEYS];
}

static entry *entry_at(const sonde_recent *map, uint64_t number)
{
    return (entry *)(map->entries + number % SONDE_RECENT_KEYS * map->entry_size);
}

sonde_recent *sonde_recent_new(size_t value_size)
{
    size_t entry_size = sizeof(entry) + value_size;
    sonde_recent *map = g_new(sonde_recent, 1);
    *map = (sonde_recent){entry_size, 0, g_new0(uint64_t, SONDE_RECENT_KEYS),
                          g_malloc_n(SONDE_RECENT_KEYS, entry_size)};
    return map;
}

void *sonde_recent_find(sonde_recent *map, uint64_t scope, uint64_t id)
{
    uint64_t number = *bucket_of(map, scope, id);
    while (number && map->count - number < SONDE_RECENT_KEYS) {
        entry *found = entry_at(map, number);
        if (found->id == id && found->scope == scope)
            return found + 1;
        number = found->older;
    }
    return NULL;
}

void *sonde_recent_replace(sonde_recent *map, uint64_t scope, uint64_t id)
{
    uint64_t *bucket = bucket_of(map, scope, id);
    entry *added = entry_at(map, ++map->count);
    *added = (entry){scope, id, *bucket};
    *bucket = map->count;
    return added + 1;
}

void *sonde_recent_put(sonde_recent *map, uint64_t scope, uint64_t id)
{
    void *value = sonde_recent_find(map, scope, id);
    return value ? value
                 : memset(sonde_recent_replace(map, scope, id), 0, map->entry_size - sizeof(entry));
}

void sonde_recent_free(sonde_recent *map)
{
    g_free(map->buckets);
    g_free(map->entries);
    g_free(map);
}
