// Viewers drop a span that overlaps another on its thread without nesting in it. So the spans of
// one track, taken in order, are dealt onto as many lanes as they need.
#pragma once

#include <glib.h>

#include "core/report/event.h"

#define SONDE_MAX_LANES 64

typedef struct {
    GArray *open_ends[SONDE_MAX_LANES]; // Of int64_t: the spans not yet ended, innermost last.
    int count;
    int latest; // The lane of the latest span.
} sonde_lanes;

void sonde_lanes_clear(sonde_lanes *lanes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sonde_lanes, sonde_lanes_clear)

// The first lane on which the span nests, or -1 if none of them will do.
int sonde_lanes_place(sonde_lanes *lanes, const sonde_event *span);
// The lane for a moment, such as the end of an arrow: the latest span's, while that lasts.
int sonde_lanes_at(const sonde_lanes *lanes, int64_t time_ns);
