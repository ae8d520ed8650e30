// Sorts fixed-size records in bounded memory, spilling to a scratch file.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SONDE_SORTER_BUDGET ((size_t)16 << 20)

typedef struct sonde_sorter sonde_sorter;

// A record is a struct that begins with `key_count` int64_t fields; they are its ascending sort
// key, first field first. Equal records keep their order. `budget` is in bytes.
sonde_sorter *sonde_sorter_new(size_t record_size, size_t key_count, size_t budget);
void sonde_sorter_add(sonde_sorter *sorter, const void *record);
uint64_t sonde_sorter_count(const sonde_sorter *sorter);

// Ends the input and starts reading from the smallest record; call it again for another pass.
// Reports a scratch file that could not be written.
bool sonde_sorter_rewind(sonde_sorter *sorter, GError **error);
// The next record, valid until the next call, or NULL at the end.
const void *sonde_sorter_next(sonde_sorter *sorter);

void sonde_sorter_free(sonde_sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_sorter, sonde_sorter_free)
