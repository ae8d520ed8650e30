// The fast path: reads valid JSON, and gives up on anything else.
#pragma once

#include <glib.h>
#include <stdint.h>

#include "core/base/text.h"
#include "formats/import/json/stops.h"

#define SONDE_JSON_MAX_DEPTH 256
// Of one event or one top-level member, and so of any string.
#define SONDE_JSON_MAX_VALUE ((size_t)64 << 20)
// This many bytes may be read from the end of any key or value.
#define SONDE_JSON_PADDING 64

// Text to scan. Zeros follow it, so the scanner needs no bounds checks.
typedef struct {
    char *data;
    size_t size, capacity;
    uint8_t *stops;
    char *spare; // A value that must be rewritten goes here, at its own offset.
} sonde_json_text;

// Makes room for `size` bytes, keeping the data.
void sonde_json_text_reserve(sonde_json_text *text, size_t size);
void sonde_json_text_append(sonde_json_text *text, const char *data, size_t size);
// Call it after the last change and before scanning.
void sonde_json_text_seal(sonde_json_text *text, sonde_mark_stops *mark);
void sonde_json_text_clear(sonde_json_text *text);

typedef enum {
    SONDE_JSON_NULL,
    SONDE_JSON_BOOL,    // `digits` is 0 or 1.
    SONDE_JSON_INTEGER, // It is `digits`.
    SONDE_JSON_DECIMAL, // It is `digits` divided by 10 to the power of `decimals`.
    SONDE_JSON_NUMBER,  // Too long for those, or with an exponent.
    SONDE_JSON_STRING,  // `text` is UTF-8, with escapes undone.
    SONDE_JSON_NESTED,  // `text` is an array or object without white space.
    SONDE_JSON_ARGS,    // The "args" of an event, without key or text. `digits` members follow.
} sonde_json_type;

typedef struct {
    sonde_text key, text;
    int64_t digits;
    uint8_t type; // sonde_json_type
    uint8_t decimals;
} sonde_json_member;

typedef struct {
    sonde_json_member *items;
    size_t count, capacity;
} sonde_json_members;

// Events with the same layout, other than 0, have the same keys and types in the same order.
typedef struct sonde_json_layouts sonde_json_layouts;
#define SONDE_JSON_MAX_LAYOUTS 4096
#define SONDE_JSON_LAYOUT_MEMBERS 64

// These start at the value's first byte and return its end, or NULL if it is not valid.
// The first appends the members of an object, and none on failure.
const char *sonde_json_scan_event(const sonde_json_text *text, const char *at,
                                  sonde_json_layouts *layouts, sonde_json_members *members,
                                  uint32_t *layout);
const char *sonde_json_scan_value(const sonde_json_text *text, const char *at,
                                  sonde_json_member *value);

static inline bool sonde_json_is_space(char byte)
{
    const uint64_t spaces = UINT64_C(1) << ' ' | 1 << '\n' | 1 << '\r' | 1 << '\t';
    return (uint8_t)byte <= ' ' && (spaces >> byte & 1);
}

// The length of the valid escape at a backslash, or 0. It reads no further than a wrong byte.
size_t sonde_json_escape_length(const char *at);
