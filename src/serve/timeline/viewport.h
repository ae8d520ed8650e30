// The reply to a viewport query, written straight as JSON text since it is made for every frame.
// Its times count from the start of the range, so that they are small.
#pragma once

#include "core/report/summary.h"
#include "serve/state/document.h"

typedef struct {
    sonde_document *document;
    sonde_range range;
    int64_t slots;         // How many columns the range is drawn in.
    int64_t resolution_ns; // The width of one.
    GString *text;
    GHashTable *name_indexes; // From a name's address to its place in `names`.
    GPtrArray *names;
    GHashTable *summaries; // From a track to its blocks at `resolution_ns`, if made ahead.
} sonde_viewport;

// A new reference to the track's GArray of sonde_block in the viewport's range.
GArray *sonde_viewport_blocks(const sonde_viewport *viewport, sonde_track_id track,
                              int64_t resolution_ns);

// Writes a number and a comma.
void sonde_viewport_put(sonde_viewport *viewport, int64_t value);
// Ends a list that was written with a comma after each item.
void sonde_viewport_close(sonde_viewport *viewport, char bracket);

// Each writes the members of one object.
void sonde_viewport_spans(sonde_viewport *viewport, sonde_track_id track);
void sonde_viewport_counter(sonde_viewport *viewport, sonde_track_id track);
void sonde_viewport_activity(sonde_viewport *viewport, sonde_track_id root);
