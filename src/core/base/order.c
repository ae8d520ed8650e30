#include "core/base/order.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

// Merging moves these and not the records, which may be large.
typedef struct {
    int64_t first_key;
    const char *record;
} handle;

static inline bool precedes(handle a, handle b, size_t key_count)
{
    if (a.first_key != b.first_key)
        return a.first_key < b.first_key;
    return sonde_compare_keys(a.record, b.record, key_count) < 0;
}

static void merge_sort(handle *items, size_t count, handle *spare, size_t key_count)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    merge_sort(items, half, spare, key_count);
    merge_sort(items + half, count - half, spare, key_count);
    if (!precedes(items[half], items[half - 1], key_count))
        return;

    memcpy(spare, items, half * sizeof *items);
    const handle *left = spare, *left_end = spare + half;
    const handle *right = items + half, *right_end = items + count;
    while (left < left_end && right < right_end) {
        bool take_right = precedes(*right, *left, key_count);
        *items++ = *(take_right ? right : left);
        right += take_right;
        left += !take_right;
    }
    memcpy(items, left, (left_end - left) * sizeof *items);
}

static bool is_sorted(const char *at, size_t count, size_t record_size, size_t key_count)
{
    for (const char *last = at + (count - 1) * record_size; at < last; at += record_size) {
        const char *next = at + record_size;
        if (G_UNLIKELY(*(const int64_t *)at >= *(const int64_t *)next) &&
            sonde_compare_keys(at, next, key_count) > 0)
            return false;
    }
    return true;
}

void sonde_sort_records(void *records, uint32_t count, size_t record_size, size_t key_count)
{
    char *bytes = records;
    if (count < 2 || is_sorted(bytes, count, record_size, key_count))
        return;

    g_autofree char *copy = g_memdup2(records, count * record_size);
    g_autofree handle *items = g_new(handle, (size_t)count + count / 2);
    for (size_t i = 0; i < count; i++)
        items[i] = (handle){*(const int64_t *)(copy + i * record_size), copy + i * record_size};
    merge_sort(items, count, items + count, key_count);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * record_size, items[i].record, record_size);
}
