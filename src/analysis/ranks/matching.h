// Finds the same collective in every rank's events.
#pragma once

#include "analysis/analysis.h"
#include "core/base/sorter.h"

typedef struct {
    int32_t rank;
    GArray *tracks; // Of sonde_track_id.
    sonde_track_id main_thread;
    // From the first step that all ranks have, or else from its first event, to its last event.
    sonde_range extent;
    bool starts_early; // It has steps from before that.
} sonde_member;

// The ranks of the report that may have collectives, in order, as an array of sonde_member. Empty
// if there are fewer than two.
GArray *sonde_members_find(sonde_report *report);

// Calls `work` with each member's index, on as many threads as there are processors.
void sonde_members_map(const GArray *members, void (*work)(guint index, void *context),
                       void *context);

// One rank's part in a collective, on that rank's clock.
typedef struct {
    int64_t series, number, member; // The sort key. A series is a communicator and an operation.
    sonde_range span;
    uint64_t event_id;
    uint64_t size_hash; // 0 where ranks may differ in size.
    bool is_barrier;    // No rank can leave before all have come.
    bool by_order;      // `number` counts the series, for want of a sequence number.
} sonde_arrival;

// Reads the members in parallel.
sonde_sorter *sonde_arrivals_read(sonde_report *report, const GArray *members);

// Goes through the sorted arrivals one collective at a time.
typedef struct {
    sonde_sorter *arrivals;
    const sonde_arrival *ahead;
    GArray *group; // Of sonde_arrival, by member.
} sonde_matcher;

bool sonde_matcher_init(sonde_matcher *matcher, sonde_sorter *arrivals, GError **error);
// Fills `group`. False at the end.
bool sonde_matcher_next(sonde_matcher *matcher);
// Whether the group has several ranks, which agree on the size.
bool sonde_matcher_agrees(const sonde_matcher *matcher);
void sonde_matcher_clear(sonde_matcher *matcher);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sonde_matcher, sonde_matcher_clear)
