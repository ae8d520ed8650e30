// The ranks of one job: collectives are matched across them, their clocks aligned, and each
// collective split into waiting for the last rank to arrive and the transfer that follows.
#pragma once

#include "analysis/analysis.h"

// What a late rank spent more time on than the other ranks.
typedef struct {
    enum {
        SONDE_LATE_UNKNOWN,  // Nothing stands out.
        SONDE_LATE_HOST,     // In the host span `name`.
        SONDE_LATE_UNTRACED, // On the host outside any traced call, just before the span `name`.
        SONDE_LATE_DEVICE,   // In device work, most of all in `name`.
    } place;
    const char *name;    // Lives as long as the report.
    sonde_action action; // Of that span or of one around it: loading data, sleeping, a lock...
    int64_t excess_ns, usual_ns; // The second is the other ranks' mean.
    // A clause with figures: "its host spent 80 ms more than the other ranks in load_batch".
    char *text;
} sonde_lateness;

typedef struct {
    int32_t rank;
    int64_t collectives; // That were matched.
    // How far its clock is ahead of the lowest rank's, and the uncertainty of that.
    int64_t clock_offset_ns, clock_error_ns;
    // Its time in collectives. Overlapping ones count once, so these add up to wall time.
    int64_t waiting_ns, transfer_ns;
    int64_t times_last;   // Collectives that it was the last to reach.
    int64_t delay_ns;     // How long it kept the typical rank waiting in those.
    sonde_range worst;    // The longest of these delays, in the report's time for this rank.
    bool is_slow;         // It delays the job notably, and far more than the others do.
    sonde_lateness cause; // Of a slow rank.
} sonde_rank_summary;

typedef struct {
    GArray *ranks; // Of sonde_rank_summary, by rank. Empty unless two ranks have collectives.
    // The slow rank with the longest delay, or NULL when nobody is to blame.
    const sonde_rank_summary *slowest;
    int64_t matched, unmatched; // Collectives of the job, each counted once.
    int64_t matched_by_order;   // Those among the matched that have no sequence number.
    int64_t window_ns;          // The longest time that a rank's events cover.
} sonde_job;

// A matched collective. Its times are sums over its ranks.
typedef struct {
    int64_t start_ns; // The first arrival, on the lowest rank's clock.
    int64_t waiting_ns, transfer_ns;
    int64_t skew_ns;   // From the first arrival to the last.
    int64_t number;    // Its sequence number, or its place among those of its name.
    uint64_t event_id; // On the rank that came last.
    int32_t last_rank, rank_count;
} sonde_collective;

// Costs nothing on a report with fewer than two ranks. NULL on failure. The result belongs to
// `*shared` (see sonde_request; not NULL here), where later calls find it.
const sonde_job *sonde_job_of(sonde_report *report, const sonde_filter *filter, GData **shared,
                              GError **error);

// Goes through the job's collectives again, in no particular order.
bool sonde_job_visit(const sonde_job *job,
                     void (*visit)(const sonde_collective *collective, void *context),
                     void *context, GError **error);

// The tables `ranks` and `collectives`.
extern const sonde_analysis sonde_ranks_rule, sonde_collectives_rule;
