// The slow path: rewrites one broken value as valid JSON, and counts what was wrong with it.
#pragma once

#include "formats/import/json/scan.h"

typedef enum {
    SONDE_REPAIR_BYTES,
    SONDE_REPAIR_ESCAPE,
    SONDE_REPAIR_QUOTE,
    SONDE_REPAIR_WORD,
    SONDE_REPAIR_COMMA,
    SONDE_REPAIR_BRACKET,
    SONDE_REPAIR_STRAY,
    SONDE_REPAIR_COUNT
} sonde_repair;

typedef enum {
    SONDE_JSON_DONE,
    SONDE_JSON_NEEDS_MORE, // Or, where the input has ended, the value is cut off.
    SONDE_JSON_TOO_DEEP,
    SONDE_JSON_TOO_BROKEN,
} sonde_json_status;

// Appends the value at `*at` to `out`. When done, it moves `*at` to the value's end and adds to
// `repairs`. `is_last` tells that the input ends with `text`; until then, the answer never
// depends on where the text ends. Each byte looked at takes one from `patience`, which keeps the
// cost linear on text that is beyond repair.
sonde_json_status sonde_json_mend(const sonde_json_text *text, bool is_last, const char **at,
                                  GString *out, uint64_t repairs[SONDE_REPAIR_COUNT],
                                  int64_t *patience);

// Whether `"key":` starts at `at`, with a key that events commonly start with.
bool sonde_json_is_event_key(const char *at, const char *end);
