// Splits a stretch of a Trace Event file into its events and its other top-level members.
#pragma once

#include "formats/import/json/mend.h"

// Where in the file a stretch starts or ends. All zero at the start of the file.
typedef struct {
    bool in_events;
    enum {
        SONDE_AFTER_OPENING,
        SONDE_AFTER_ELEMENT,
        SONDE_AFTER_COMMA,
        SONDE_AFTER_STRAY_TEXT
    } last;
} sonde_json_place;

typedef struct {
    uint32_t end; // Of its members.
    uint32_t layout;
} sonde_json_event;

// What a stretch holds. It points into the text, which must outlive it.
typedef struct {
    sonde_json_members members;
    sonde_json_event *events;
    size_t event_count, event_capacity;
    sonde_json_layouts *layouts; // Kept from one stretch to the next.
    // The top-level members. `text` is their JSON, and `digits` counts the events before them.
    sonde_json_members extras;
    uint64_t repairs[SONDE_REPAIR_COUNT];
    int open_objects; // How many more top-level objects open than close.
    bool has_event_list;
    size_t used; // The rest of the text is part of a value, or is too little to judge by.
    sonde_json_status status; // Of the last value that was mended.
    GPtrArray *mended;        // sonde_json_text
} sonde_json_batch;

void sonde_json_batch_init(sonde_json_batch *batch);
void sonde_json_batch_clear(sonde_json_batch *batch);

// Replaces the batch's content, and moves `place` to where `used` ends. The text must be sealed.
void sonde_json_split(const sonde_json_text *text, bool is_last, sonde_json_place *place,
                      sonde_json_batch *batch);

// The offset of the last place that looks like the start of an event after a comma, or 0.
size_t sonde_json_guess_boundary(sonde_text text);
