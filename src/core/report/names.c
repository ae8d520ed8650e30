#include "core/report/names.h"

#include <xxhash.h>

enum {
    PAGE_BYTES = 64 << 10
};

struct sonde_names {
    GMutex lock;
    GStringChunk *pages;
    GHashTable *id_of_name;
    GPtrArray *by_id;
};

// Kernel names run to kilobytes, where g_str_hash is slow.
static guint hash_name(const void *name)
{
    return (guint)XXH3_64bits(name, strlen(name));
}

sonde_names *sonde_names_new(void)
{
    sonde_names *names = g_new0(sonde_names, 1);
    g_mutex_init(&names->lock);
    names->pages = g_string_chunk_new(PAGE_BYTES);
    names->id_of_name = g_hash_table_new(hash_name, g_str_equal);
    names->by_id = g_ptr_array_new();
    return names;
}

void sonde_names_free(sonde_names *names)
{
    if (!names)
        return;
    g_mutex_clear(&names->lock);
    g_string_chunk_free(names->pages);
    g_hash_table_unref(names->id_of_name);
    g_ptr_array_unref(names->by_id);
    g_free(names);
}

void sonde_names_adopt(sonde_names *names, sonde_text *texts, uint32_t *ids, size_t count)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&names->lock);
    for (size_t i = 0; i < count; i++) {
        void *kept, *id;
        if (!g_hash_table_lookup_extended(names->id_of_name, texts[i].data, &kept, &id)) {
            kept = g_string_chunk_insert_len(names->pages, texts[i].data, (gssize)texts[i].length);
            id = GUINT_TO_POINTER(names->by_id->len);
            g_hash_table_insert(names->id_of_name, kept, id);
            g_ptr_array_add(names->by_id, kept);
        }
        texts[i].data = kept;
        if (ids)
            ids[i] = GPOINTER_TO_UINT(id);
    }
}

const char *sonde_names_get(sonde_names *names, uint32_t id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&names->lock);
    return id < names->by_id->len ? names->by_id->pdata[id] : "";
}
