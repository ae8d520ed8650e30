// What an export carries beside its events, so that importing it gives the same report.
//
// The outline is {"version", "metadata", "problems", "tracks"}. In Trace Event JSON it is the first
// top-level member, "sonde", and each event of the report has a member "sonde" too:
//
//     [track, type, kind, api, action, flags, one code for each member of "args", in order]
//
// Such an event is its "name", "cat", "ts", "dur" and "args", whatever its "ph", "pid" and "tid".
// An event without that member is only there for viewers.
#pragma once

#include "formats/import/importer.h"

#define SONDE_OUTLINE_MEMBER "sonde"
#define SONDE_OUTLINE_VERSION 1

enum {
    SONDE_TAG_TRACK,
    SONDE_TAG_TYPE,
    SONDE_TAG_KIND,
    SONDE_TAG_API,
    SONDE_TAG_ACTION,
    SONDE_TAG_FLAGS,
    SONDE_TAG_COUNT // The codes follow.
};

// A code is the argument's meaning times 16, plus 8 if the key is that bare meaning, plus its
// sonde_value_type. An address is written "0x1f", and a real that is not finite "inf" or "nan".
enum {
    SONDE_CODE_TYPE_MASK = 7,
    SONDE_CODE_BARE = 8,
    SONDE_CODE_MEANING_SHIFT = 4
};

static inline unsigned sonde_arg_code(const sonde_arg *arg)
{
    return sonde_key_meaning(arg->key) << SONDE_CODE_MEANING_SHIFT |
           (sonde_key_is_original(arg->key) ? 0 : SONDE_CODE_BARE) | arg->type;
}

// The key of the argument with this name and code.
sonde_key sonde_key_from_code(sonde_text name, int64_t code);

json_t *sonde_outline_new(sonde_report *report);

// Restores the tracks, metadata, problems and clock. Returns a GArray of sonde_track_id, in which
// the outline's track ids are the indexes.
GArray *sonde_outline_restore(json_t *outline, sonde_source *source, GError **error);

// Sets the event's track, type, kind, API, action and flags. False if one is out of range.
bool sonde_outline_apply(const GArray *tracks, const int64_t tags[SONDE_TAG_COUNT],
                         sonde_event *event);
