// Cuts a host thread's time into pieces, each belonging to the innermost span that covers it.
#pragma once

#include "core/report/reader.h"

#define SONDE_NO_NAME UINT32_MAX

typedef struct {
    sonde_range range;
    uint32_t name;    // SONDE_NO_NAME outside every span; a step does not count as one.
    uint32_t context; // The innermost range or input pipeline at or around it, or SONDE_NO_NAME.
    uint32_t kinds;   // SONDE_BIT mask, of it and the spans around it.
    uint8_t kind;
    uint8_t action; // Its own, or else that of the nearest span around it that has one.
    bool is_wait;
    bool is_first; // Of its span. Every span begins with such a piece, which is empty.
    uint64_t id;   // Of its span.
} sonde_self_piece;

typedef void sonde_self_visitor(const sonde_self_piece *piece, void *context);

// Visits the pieces of `range` in order, from the thread's first span of `kinds` to its last.
// Duplicates and spans that need not nest are left out, as are OS calls inside an API call.
void sonde_self_time_walk(sonde_report *report, sonde_track_id thread, uint32_t kinds,
                          sonde_range range, sonde_self_visitor *visit, void *context);

// What a host thread does. A kernel or a derived span on its track is not among that.
#define SONDE_HOST_ACTIVITY                                                               \
    (SONDE_BIT(SONDE_KIND_OTHER) | SONDE_BIT(SONDE_KIND_API) | SONDE_BIT(SONDE_KIND_OS) | \
     SONDE_BIT(SONDE_KIND_COLLECTIVE) | SONDE_BIT(SONDE_KIND_RANGE) |                     \
     SONDE_BIT(SONDE_KIND_OPERATOR) | SONDE_BIT(SONDE_KIND_PYTHON) | SONDE_BIT(SONDE_KIND_FRAME))

// False for a track of counters, samples, or a profiler's own bookkeeping.
static inline bool sonde_track_is_active(const sonde_track *track)
{
    return (track->types & SONDE_BIT(SONDE_SPAN)) &&
           (track->kinds & (track->device ? SONDE_DEVICE_WORK : SONDE_HOST_ACTIVITY));
}
