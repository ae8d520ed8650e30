// Borrowed text with a length.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct {
    const char *data;
    size_t length;
} sonde_text;

// NULL gives empty text.
static inline sonde_text sonde_text_of(const char *string)
{
    return string ? (sonde_text){string, strlen(string)} : (sonde_text){"", 0};
}

static inline bool sonde_text_equal(sonde_text a, sonde_text b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool sonde_text_is(sonde_text text, const char *string)
{
    return sonde_text_equal(text, sonde_text_of(string));
}

static inline bool sonde_text_starts(sonde_text text, const char *prefix)
{
    size_t length = strlen(prefix);
    return text.length >= length && memcmp(text.data, prefix, length) == 0;
}
