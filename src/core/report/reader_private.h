// An open report, for cursors and summaries.
#pragma once

#include "core/report/cache.h"
#include "core/report/chunk.h"
#include "core/report/contents.h"

struct sonde_report {
    int fd;
    char *label;
    sonde_contents contents;
    uint32_t chunk_count;
    uint32_t *first_chunk; // By track id; a track's chunks end where the next one's begin.
    uint32_t *first_root;  // The same, into `roots`.
    GArray *roots;         // The numbers of the nodes without a parent, by track.
    sonde_track whole;     // The events of all tracks.
    sonde_names *names;
    sonde_cache *cache;
    int *is_damaged; // By chunk; atomic.
};

static inline const sonde_node *sonde_report_node(const sonde_report *report, uint32_t number)
{
    return &g_array_index(report->contents.nodes, sonde_node, number);
}

// A new reference, or NULL after noting the damage. A pass over many chunks should not cache them.
sonde_chunk *sonde_report_chunk(sonde_report *report, uint32_t number, sonde_args_wanted wanted,
                                bool should_cache);
// A GArray of the node's stored blocks, or NULL.
GArray *sonde_report_blocks(sonde_report *report, uint32_t number);

// `range` in the times that the track's chunks have.
sonde_range sonde_range_in_file(const sonde_track *track, sonde_range range);
// A mask of the kinds in a file, as they are read on this track.
uint32_t sonde_kinds_as_read(const sonde_track *track, uint32_t kinds);
