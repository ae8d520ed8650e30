// Reads the items of one record, which the target may have damaged or may be changing.
#pragma once

#include <string.h>

#include "collect/wire/records.h"

typedef struct {
    const uint64_t *at, *end;
    bool damaged; // Once set, numbers are 0 and texts are empty.
} sonde_items;

// Copies a record out of shared memory, so that it stays as it is checked. `copy` has room for
// SONDE_RECORD_MAX_WORDS, and `available` words may be read.
static inline sonde_items sonde_items_copy(sonde_head head, const uint64_t *record,
                                           size_t available, uint64_t *copy)
{
    if (head.words == 0 || head.words > available || head.words > SONDE_RECORD_MAX_WORDS)
        return (sonde_items){copy, copy, true};
    memcpy(copy, record + 1, (head.words - 1) * sizeof *copy);
    return (sonde_items){copy, copy + head.words - 1};
}

static inline uint64_t sonde_items_number(sonde_items *items)
{
    items->damaged |= items->at == items->end;
    return items->damaged ? 0 : *items->at++;
}

// A number that must be below `count`.
static inline uint8_t sonde_items_choice(sonde_items *items, unsigned count)
{
    uint64_t number = sonde_items_number(items);
    items->damaged |= number >= count;
    return items->damaged ? 0 : (uint8_t)number;
}

static inline const char *sonde_items_text(sonde_items *items)
{
    uint64_t length = sonde_items_number(items), words = sonde_text_words(length);
    const char *text = (const char *)items->at;
    items->damaged = items->damaged || words > (size_t)(items->end - items->at) || text[length];
    if (items->damaged)
        return "";
    items->at += words;
    return text;
}
