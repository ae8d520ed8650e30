// A binary heap of pointers, least first, for merging sorted runs.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef bool (*sonde_precedes)(const void *a, const void *b);

static inline void sonde_heap_push(GPtrArray *heap, void *item, sonde_precedes precedes)
{
    guint at = heap->len;
    g_ptr_array_add(heap, item);
    for (; at > 0 && precedes(item, heap->pdata[(at - 1) / 2]); at = (at - 1) / 2)
        heap->pdata[at] = heap->pdata[(at - 1) / 2];
    heap->pdata[at] = item;
}

// Restores the order after the least item has changed.
static inline void sonde_heap_settle(GPtrArray *heap, sonde_precedes precedes)
{
    void **items = heap->pdata, *item = items[0];
    guint at = 0;
    for (guint child = 1; child < heap->len; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->len && precedes(items[child + 1], items[child]);
        if (!precedes(items[child], item))
            break;
        items[at] = items[child];
    }
    items[at] = item;
}

// Removes the least item and hands it to the caller.
static inline void *sonde_heap_pop(GPtrArray *heap, sonde_precedes precedes)
{
    void *least = g_ptr_array_steal_index_fast(heap, 0);
    if (heap->len > 0)
        sonde_heap_settle(heap, precedes);
    return least;
}
