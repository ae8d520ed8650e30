// A growing array of fixed-size records in bounded memory. Pages past the budget go to a scratch
// file, so access is fast while it stays near earlier access. One thread at a time.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct sonde_paged sonde_paged;

// `budget` is in bytes.
sonde_paged *sonde_paged_new(size_t record_size, size_t budget);
uint64_t sonde_paged_count(const sonde_paged *array);
// Both give a record that is valid until the next call. The caller fills in the new one.
void *sonde_paged_append(sonde_paged *array);
const void *sonde_paged_at(sonde_paged *array, uint64_t index);
// Reports a scratch file that failed. The records that were lost with it read as zeros.
bool sonde_paged_check(const sonde_paged *array, GError **error);
void sonde_paged_free(sonde_paged *array);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_paged, sonde_paged_free)
