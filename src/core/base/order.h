// Stable sorting of records that begin with int64_t keys. Nearly sorted input is nearly free.
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline int sonde_compare_keys(const void *a, const void *b, size_t key_count)
{
    const int64_t *left = a, *right = b;
    for (size_t i = 0; i < key_count; i++) {
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

// Sorts in place, with scratch space as large as the records and two indexes.
void sonde_sort_records(void *records, uint32_t count, size_t record_size, size_t key_count);
