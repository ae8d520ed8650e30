// Numbers distinct byte strings from 0, in order of arrival. A zeroed dictionary is empty.
#pragma once

#include "core/report/bytes.h"

typedef struct {
    sonde_bytes content; // Each entry is padded, so that it can hold 32-bit fields.
    sonde_bytes entries;
    uint32_t *slots; // Open addressing; an entry's number plus one.
    uint32_t count, slot_count;
} sonde_dictionary;

typedef struct {
    uint32_t offset, length, hash;
} sonde_dictionary_entry;

// The number of `text`, which equals the former count if it is new.
uint32_t sonde_dictionary_add(sonde_dictionary *dictionary, sonde_text text);

// Valid until the next addition.
static inline sonde_text sonde_dictionary_get(const sonde_dictionary *dictionary, uint32_t number)
{
    const sonde_dictionary_entry *entry = (sonde_dictionary_entry *)dictionary->entries.data;
    return (sonde_text){(char *)dictionary->content.data + entry[number].offset,
                        entry[number].length};
}

static inline size_t sonde_dictionary_footprint(const sonde_dictionary *dictionary)
{
    return dictionary->content.capacity + dictionary->entries.capacity +
           dictionary->slot_count * sizeof *dictionary->slots;
}

// Writes the count and each entry as text. Returns how many were not UTF-8 and were repaired.
uint32_t sonde_dictionary_put(const sonde_dictionary *dictionary, sonde_bytes *out);
// Reads that back; the texts point into the scanner's bytes. The caller frees the array.
sonde_text *sonde_get_texts(sonde_scanner *in, uint32_t *count);

// The first keeps the memory.
void sonde_dictionary_reset(sonde_dictionary *dictionary);
void sonde_dictionary_clear(sonde_dictionary *dictionary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sonde_dictionary, sonde_dictionary_clear)
