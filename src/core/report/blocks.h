// Merging events into the blocks of a summary, and storing those.
#pragma once

#include "core/report/format.h"
#include "core/report/names.h"
#include "core/report/summary.h"

enum {
    SONDE_SUMMARY_SLOTS = 512, // A stored summary divides its time into at most this many.
    SONDE_MERGER_DEPTH = 64,
};

// Takes events or finer blocks in order of start.
typedef struct {
    GArray *blocks;
    int shift;
    int64_t slot;
    guint open; // The block that takes the short events of `slot`.
    int depth;
    int64_t ends[SONDE_MERGER_DEPTH]; // Of the events in that block that are still running.
} sonde_merger;

// The caller owns `blocks`.
void sonde_merger_init(sonde_merger *merger, int shift);
void sonde_merger_add(sonde_merger *merger, const sonde_block *block);

// How many of the open block's events enclose `start_ns`.
static inline int sonde_merger_depth_at(sonde_merger *merger, int64_t start_ns)
{
    while (merger->depth > 0 && merger->ends[merger->depth - 1] <= start_ns)
        merger->depth--;
    return merger->depth;
}

// The usual case, without building a block: a short event that follows the others of its slot and
// is not their longest. Returns false, having done nothing, in any other case.
static inline bool sonde_merger_absorb(sonde_merger *merger, int64_t start_ns, int64_t duration_ns)
{
    if (start_ns >> merger->shift != merger->slot)
        return false;
    sonde_block *open = &g_array_index(merger->blocks, sonde_block, merger->open);
    if (duration_ns > open->longest_ns || start_ns < open->end_ns)
        return false;
    open->count++;
    open->busy_ns += duration_ns;
    merger->ends[0] = open->end_ns = start_ns + duration_ns;
    merger->depth = 1;
    return true;
}

// `value` matters for a counter.
sonde_block sonde_block_of(const sonde_event *event, double value);
int sonde_block_compare(const void *a, const void *b);

// A chunk of few events is its own summary.
static inline bool sonde_has_summary(const sonde_chunk_head *head)
{
    return head->count > 2 * SONDE_SUMMARY_SLOTS;
}

// The finest shift at which the chunk or node fits in SONDE_SUMMARY_SLOTS.
int sonde_summary_shift(const sonde_chunk_head *head);

// The payload of a summary record. Reading gives NULL if it is damaged.
void sonde_put_summary(sonde_bytes *out, const GArray *blocks, const sonde_chunk_head *head);
GArray *sonde_summary_load(int fd, const sonde_node *node, sonde_names *names);
