// A track at a chosen resolution, at a cost that follows the pixels and not the events.
#pragma once

#include "core/report/reader.h"

// These lie over a stream's kernels and would hide them, so they merge only with each other.
#define SONDE_MERGED_APART (SONDE_BIT(SONDE_KIND_DERIVED) | SONDE_BIT(SONDE_KIND_SYNC))

// One event (`count` is 1), or short neighbours merged. Flows are left out.
typedef struct {
    int64_t start_ns, end_ns;
    uint64_t count;
    int64_t busy_ns;    // How much of it events cover; an estimate where chunks overlap.
    int64_t longest_ns; // The name, type, kind and flags are those of the longest event.
    const char *name;
    double low, high, last; // On a counter's track: of its values.
    uint16_t flags;
    uint16_t depth; // How deep the merged events nest; 1 for one event.
    uint8_t type, kind;
} sonde_block;

// A GArray of the sonde_block that overlap `range`, by start, the longer first. With a width of
// `resolution_ns` rounded down to a power of two, an event at least that long is a block of its
// own, and shorter ones are merged when they start in the same slot of that width.
GArray *sonde_report_summarise(sonde_report *report, sonde_track_id track, sonde_range range,
                               int64_t resolution_ns);
