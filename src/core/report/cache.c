#include "core/report/cache.h"

typedef struct {
    uint64_t key;
    GList link;
    void *value;
    const sonde_cached_type *type;
    size_t footprint;
} entry;

struct sonde_cache {
    GMutex lock;
    GHashTable *entries; // A set, hashed by the leading key.
    GQueue by_use;       // The latest first.
    size_t footprint, budget;
};

static void free_entry(void *data)
{
    entry *cached = data;
    cached->type->unref(cached->value);
    g_free(cached);
}

sonde_cache *sonde_cache_new(size_t budget)
{
    sonde_cache *cache = g_new0(sonde_cache, 1);
    g_mutex_init(&cache->lock);
    cache->entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_entry, NULL);
    cache->budget = budget;
    return cache;
}

void sonde_cache_free(sonde_cache *cache)
{
    if (!cache)
        return;
    g_mutex_clear(&cache->lock);
    g_hash_table_unref(cache->entries);
    g_free(cache);
}

void *sonde_cache_get(sonde_cache *cache, uint64_t key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    entry *cached = g_hash_table_lookup(cache->entries, &key);
    if (!cached)
        return NULL;
    g_queue_unlink(&cache->by_use, &cached->link);
    g_queue_push_head_link(&cache->by_use, &cached->link);
    return cached->type->ref(cached->value);
}

void sonde_cache_put(sonde_cache *cache, uint64_t key, void *value, const sonde_cached_type *type,
                     size_t footprint)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    if (g_hash_table_contains(cache->entries, &key))
        return;
    entry *cached = g_new(entry, 1);
    *cached = (entry){key, {.data = cached}, type->ref(value), type, footprint + sizeof *cached};
    g_hash_table_add(cache->entries, cached);
    g_queue_push_head_link(&cache->by_use, &cached->link);
    cache->footprint += cached->footprint;
    while (cache->footprint > cache->budget) {
        entry *oldest = g_queue_pop_tail_link(&cache->by_use)->data;
        cache->footprint -= oldest->footprint;
        g_hash_table_remove(cache->entries, oldest);
    }
}
