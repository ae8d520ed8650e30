#include "analysis/diagnosis/graph/recent.h"

#include <string.h>

// The value follows it.
typedef struct {
    uint64_t scope, id;
} entry;

typedef struct {
    GHashTable *index;
    char *entries;
} generation;

// When the young generation is full, the old one is emptied and takes its place.
struct sonde_recent {
    size_t value_size;
    generation young, old;
    size_t young_count;
};

static guint hash_entry(gconstpointer data)
{
    const entry *key = data;
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    // Consecutive ids stay neighbours, which spares the cache.
    return key->id + (((key->scope ^ (key->id >> 32 << 24)) * golden_ratio) >> 32);
}

static gboolean entries_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(entry)) == 0;
}

static generation new_generation(size_t value_size)
{
    return (generation){g_hash_table_new(hash_entry, entries_equal),
                        g_malloc_n(SONDE_RECENT_KEYS, sizeof(entry) + value_size)};
}

sonde_recent *sonde_recent_new(size_t value_size)
{
    sonde_recent *map = g_new(sonde_recent, 1);
    *map = (sonde_recent){value_size, new_generation(value_size), new_generation(value_size)};
    return map;
}

void *sonde_recent_find(sonde_recent *map, uint64_t scope, uint64_t id)
{
    const entry key = {scope, id};
    entry *found = g_hash_table_lookup(map->young.index, &key);
    if (!found)
        found = g_hash_table_lookup(map->old.index, &key);
    return found ? found + 1 : NULL;
}

void *sonde_recent_replace(sonde_recent *map, uint64_t scope, uint64_t id)
{
    if (map->young_count == SONDE_RECENT_KEYS) {
        generation emptied = map->old;
        g_hash_table_remove_all(emptied.index);
        map->old = map->young;
        map->young = emptied;
        map->young_count = 0;
    }
    size_t offset = map->young_count++ * (sizeof(entry) + map->value_size);
    entry *added = (entry *)(map->young.entries + offset);
    *added = (entry){scope, id};
    g_hash_table_add(map->young.index, added);
    return added + 1;
}

void *sonde_recent_put(sonde_recent *map, uint64_t scope, uint64_t id)
{
    void *value = sonde_recent_find(map, scope, id);
    return value ? value : memset(sonde_recent_replace(map, scope, id), 0, map->value_size);
}

void sonde_recent_free(sonde_recent *map)
{
    g_hash_table_unref(map->young.index);
    g_hash_table_unref(map->old.index);
    g_free(map->young.entries);
    g_free(map->old.entries);
    g_free(map);
}
