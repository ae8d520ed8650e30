#include "formats/export/numbering.h"

// Above the kernel's PID_MAX_LIMIT, and easy to recognise.
#define FIRST_MADE_UP 5000000

struct sonde_numbering {
    GHashTable *taken; // Of a scope and a number, in one uint64_t.
    uint32_t highest, next_made_up;
};

sonde_numbering *sonde_numbering_new(uint32_t highest)
{
    sonde_numbering *numbering = g_new(sonde_numbering, 1);
    *numbering = (sonde_numbering){g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                                   highest, FIRST_MADE_UP};
    return numbering;
}

void sonde_numbering_free(sonde_numbering *numbering)
{
    if (numbering)
        g_hash_table_unref(numbering->taken);
    g_free(numbering);
}

static gboolean take(sonde_numbering *numbering, uint32_t scope, uint32_t number)
{
    // Older GLib hashes only the low half, so the scope goes into both.
    uint64_t key = (uint64_t)scope << 32 | (uint32_t)(number + scope * 2654435761U);
    return g_hash_table_add(numbering->taken, g_memdup2(&key, sizeof key));
}

uint32_t sonde_numbering_claim(sonde_numbering *numbering, uint32_t scope, int64_t wanted)
{
    if (wanted > 0 && wanted <= numbering->highest && take(numbering, scope, wanted))
        return wanted;
    while (!take(numbering, scope, numbering->next_made_up))
        numbering->next_made_up++;
    return numbering->next_made_up++;
}
