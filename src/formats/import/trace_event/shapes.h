// What events that differ only in times and values have in common, worked out once per thread.
#pragma once

#include "formats/import/json/scan.h"
#include "formats/import/trace_event/lanes.h"

#define SONDE_NO_MEMBER UINT32_MAX

// One event as it was scanned.
typedef struct {
    const sonde_json_member *members;
    uint32_t count, layout;
} sonde_record;

typedef struct {
    uint32_t member;
    sonde_key key;
    uint8_t type; // In Sonde's own export: the sonde_value_type.
} sonde_arg_source;

typedef enum {
    SONDE_HANDLE_SKIP,
    SONDE_HANDLE_BROKEN, // It has no phase.
    SONDE_HANDLE_METADATA,
    SONDE_HANDLE_EXPORTED, // From Sonde's own export.
    SONDE_HANDLE_COMPLETE,
    SONDE_HANDLE_INSTANT,
    SONDE_HANDLE_FLOW,
    SONDE_HANDLE_COUNTER,
    SONDE_HANDLE_BEGIN,
    SONDE_HANDLE_END,
} sonde_handling;

typedef struct {
    sonde_event event; // Without times and arguments. Its text is borrowed from each record.
    sonde_handling handling;
    char phase;
    bool awaits_links;
    bool has_flows; // It has "bind_id".
    unsigned refinements;
    sonde_meaning link_meaning; // For a flow that ties an Ascend task to a host span.
    int64_t thread;
    // Indexes among the record's members, or SONDE_NO_MEMBER.
    uint32_t name, category, pid, tid, time, duration, id, scope;
    uint32_t source_count, constant_count;
    sonde_arg_source *sources;
    sonde_arg *constants;
} sonde_event_shape;

// What all threads know of the file.
typedef struct {
    sonde_file_traits traits;
    sonde_import_lanes *lanes;
    const GArray *exported_tracks; // Set in Sonde's own export, before its first event.
} sonde_shape_context;

typedef struct sonde_shapes sonde_shapes;

// It forgets all and starts again when it holds `budget` bytes.
sonde_shapes *sonde_shapes_new(const sonde_shape_context *context, size_t budget);
void sonde_shapes_free(sonde_shapes *shapes);
// Valid until the next call.
const sonde_event_shape *sonde_shapes_find(sonde_shapes *shapes, sonde_record record);

// Empty if the member is absent or null.
static inline sonde_text sonde_record_text(sonde_record record, uint32_t member)
{
    return member == SONDE_NO_MEMBER || record.members[member].type == SONDE_JSON_NULL
               ? (sonde_text){"", 0}
               : record.members[member].text;
}

// For values that are neither integers nor text.
void sonde_read_rare_value(const sonde_json_member *member, sonde_arg *arg);

static inline void sonde_read_value(const sonde_json_member *member, sonde_arg *arg)
{
    if (member->type == SONDE_JSON_INTEGER) {
        arg->type = SONDE_VALUE_INT;
        arg->integer = member->digits;
    } else if (member->type == SONDE_JSON_STRING || member->type == SONDE_JSON_NESTED) {
        arg->type = member->type == SONDE_JSON_STRING ? SONDE_VALUE_TEXT : SONDE_VALUE_JSON;
        arg->text = member->text;
    } else {
        sonde_read_rare_value(member, arg);
    }
}
