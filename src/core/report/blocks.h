// Merging events into the blocks of a summary, and storing those.
#pragma once

#include "core/report/format.h"
#include "core/report/names.h"
#include "core/report/summary.h"

enum {
    SONDE_SUMMARY_SLOTS = 512, // A stored summary divides its time into at most this many.
    SONDE_MERGER_DEPTH = 64,
};

// The block that takes the short events of one slot.
typedef struct {
    int64_t slot;
    guint index;
    int depth;
    int64_t ends[SONDE_MERGER_DEPTH]; // Of the events in that block that are still running.
} sonde_open_block;

// Takes events or finer blocks in order of start.
typedef struct {
    GArray *blocks;
    int shift;
    sonde_open_block usual, apart; // The second is for SONDE_MERGED_APART.
} sonde_merger;

// The caller owns `blocks`.
void sonde_merger_init(sonde_merger *merger, int shift);
void sonde_merger_add(sonde_merger *merger, const sonde_block *block);

// The usual event is short, follows the others of its slot and is not their longest. A streak
// takes those in registers, never one of SONDE_MERGED_APART, and must be ended before anything else
// is added to the merger.
typedef struct {
    int64_t slot_end_ns, longest_ns, end_ns, busy_ns;
    uint64_t count;
} sonde_streak;

static inline sonde_streak sonde_streak_begin(const sonde_merger *merger)
{
    if (merger->usual.slot == INT64_MIN)
        return (sonde_streak){.slot_end_ns = INT64_MIN};
    const sonde_block *open = &g_array_index(merger->blocks, sonde_block, merger->usual.index);
    return (sonde_streak){(merger->usual.slot + 1) * (INT64_C(1) << merger->shift),
                          open->longest_ns, open->end_ns};
}

// False, having done nothing, if the event is not of the usual sort.
static inline bool sonde_streak_take(sonde_streak *streak, int64_t start_ns, int64_t duration_ns)
{
    if (G_UNLIKELY(start_ns >= streak->slot_end_ns || duration_ns > streak->longest_ns ||
                   start_ns < streak->end_ns))
        return false;
    streak->count++;
    streak->busy_ns += duration_ns;
    streak->end_ns = start_ns + duration_ns;
    return true;
}

static inline void sonde_streak_end(sonde_streak streak, sonde_merger *merger)
{
    if (streak.count == 0)
        return;
    sonde_block *open = &g_array_index(merger->blocks, sonde_block, merger->usual.index);
    open->count += streak.count;
    open->busy_ns += streak.busy_ns;
    merger->usual.ends[0] = open->end_ns = streak.end_ns;
    merger->usual.depth = 1;
}

// `value` matters for a counter.
sonde_block sonde_block_of(const sonde_event *event, double value);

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
