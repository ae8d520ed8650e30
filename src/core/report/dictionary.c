#include "core/report/dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    FIRST_SLOT_COUNT = 8
};

static void grow(sonde_dictionary *dictionary)
{
    const sonde_dictionary_entry *entries = (sonde_dictionary_entry *)dictionary->entries.data;
    dictionary->slot_count = MAX(dictionary->slot_count * 2, FIRST_SLOT_COUNT);
    g_free(dictionary->slots);
    dictionary->slots = g_new0(uint32_t, dictionary->slot_count);
    uint32_t mask = dictionary->slot_count - 1;
    for (uint32_t number = 0; number < dictionary->count; number++) {
        uint32_t slot = entries[number].hash & mask;
        while (dictionary->slots[slot])
            slot = (slot + 1) & mask;
        dictionary->slots[slot] = number + 1;
    }
}

uint32_t sonde_dictionary_add(sonde_dictionary *dictionary, sonde_text text)
{
    if (dictionary->count * 2 >= dictionary->slot_count)
        grow(dictionary);
    const sonde_dictionary_entry *entries = (sonde_dictionary_entry *)dictionary->entries.data;
    uint32_t hash = text.length ? (uint32_t)XXH3_64bits(text.data, text.length) : 0;
    uint32_t mask = dictionary->slot_count - 1, slot = hash & mask;
    for (; dictionary->slots[slot]; slot = (slot + 1) & mask) {
        uint32_t number = dictionary->slots[slot] - 1;
        if (entries[number].hash == hash &&
            sonde_text_equal(sonde_dictionary_get(dictionary, number), text))
            return number;
    }
    sonde_dictionary_entry entry = {dictionary->content.size, text.length, hash};
    sonde_put_bytes(&dictionary->entries, &entry, sizeof entry);
    sonde_put_bytes(&dictionary->content, text.data, text.length);
    sonde_bytes_extend(&dictionary->content, -text.length % sizeof(uint32_t));
    dictionary->slots[slot] = ++dictionary->count;
    return dictionary->count - 1;
}

uint32_t sonde_dictionary_put(const sonde_dictionary *dictionary, sonde_bytes *out)
{
    uint32_t repaired = 0;
    sonde_put_varint(out, dictionary->count);
    for (uint32_t number = 0; number < dictionary->count; number++) {
        sonde_text text = sonde_dictionary_get(dictionary, number);
        g_autofree char *valid = NULL;
        if (!g_utf8_validate_len(text.data, text.length, NULL)) {
            valid = g_utf8_make_valid(text.data, (gssize)text.length);
            text = sonde_text_of(valid);
            repaired++;
        }
        sonde_put_text(out, text);
    }
    return repaired;
}

sonde_text *sonde_get_texts(sonde_scanner *in, uint32_t *count)
{
    *count = sonde_get_below(in, sonde_scan_left(in) / 2 + 1);
    // A bad reference reads as 0, so there is always an entry 0.
    sonde_text *texts = g_new(sonde_text, *count + 1);
    texts[0] = sonde_text_of("");
    for (uint32_t i = 0; i < *count; i++)
        texts[i] = sonde_get_text(in);
    return texts;
}

void sonde_dictionary_reset(sonde_dictionary *dictionary)
{
    dictionary->content.size = dictionary->entries.size = dictionary->count = 0;
    if (dictionary->slots)
        memset(dictionary->slots, 0, dictionary->slot_count * sizeof *dictionary->slots);
}

void sonde_dictionary_clear(sonde_dictionary *dictionary)
{
    sonde_bytes_clear(&dictionary->content);
    sonde_bytes_clear(&dictionary->entries);
    g_free(dictionary->slots);
    *dictionary = (sonde_dictionary){0};
}
