// The events of a file are written by a few format strings. This is a tree of what was seen
// between their values, so that the scanner can compare that text instead of parsing it again.
#pragma once

#include "formats/import/json/scan.h"

#define SONDE_MAX_GLUE 96
#define SONDE_QUICK_GLUE 16

// The text from the end of one value to the start of the next, or to the end of the event.
typedef struct sonde_json_glue {
    char text[SONDE_MAX_GLUE];
    uint64_t mask[SONDE_QUICK_GLUE / sizeof(uint64_t)]; // Of the text's first bytes.
    struct sonde_json_glue *next, *other; // What has followed it, and what has stood in its place.
    uint8_t length;
    uint8_t type_before; // Of the value that it follows.
    uint8_t key_offset, key_length;
    bool opens_args;
    // At the end of an event:
    uint16_t layout;
    uint8_t args_index, args_count;
} sonde_json_glue;

struct sonde_json_layouts {
    sonde_json_glue *first;
    size_t count;
    sonde_json_glue glues[SONDE_JSON_MAX_LAYOUTS - 1];
};

// Adds the layout of the event that was scanned from `at` to `end`, unless it is an unusual one.
void sonde_json_learn_layout(sonde_json_layouts *layouts, const sonde_json_text *text,
                             const char *at, const char *end, const sonde_json_member *members,
                             size_t count);
