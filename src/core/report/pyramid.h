// The summary pyramid: each chunk of a track has a summary, every few of those a coarser one, and
// so on up.
#pragma once

#include "core/report/chunk.h"

// Orders chunks by track and start, as the index holds them.
int sonde_node_compare(const void *a, const void *b);

// Sorts the chunks in `nodes` and appends the levels above them. It reads the file back through
// `fd`; `write` appends a record to it and returns the offset.
void sonde_pyramid_build(GArray *nodes, int fd, uint64_t (*write)(const sonde_bytes *, void *),
                         void *context);

// Appends the chunk's events that overlap `range` to `blocks`, merged at `shift`. Counters need a
// chunk that was loaded with sonde_node_args.
void sonde_chunk_summarise(const sonde_chunk *chunk, sonde_range range, int shift, GArray *blocks);

static inline sonde_args_wanted sonde_node_args(const sonde_node *node)
{
    return node->head.types & SONDE_BIT(SONDE_COUNTER) ? SONDE_ARGS_CANONICAL : SONDE_ARGS_NONE;
}

// Sorts the blocks and returns them merged at `shift`.
GArray *sonde_blocks_coarsen(GArray *blocks, int shift);

// Something without duration overlaps the range that it starts in.
static inline bool sonde_overlaps(sonde_range range, int64_t start_ns, int64_t end_ns)
{
    return start_ns < range.end_ns && (end_ns > range.start_ns || start_ns >= range.start_ns);
}

// A group of events may end in one without duration.
static inline bool sonde_may_overlap(sonde_range range, const sonde_chunk_head *head)
{
    return head->start_ns < range.end_ns && head->end_ns >= range.start_ns;
}
