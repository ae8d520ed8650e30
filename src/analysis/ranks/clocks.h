// Aligns the ranks' clocks. All ranks leave an all-reduce or a barrier at nearly the same moment,
// however late each came, so the typical difference between their ends is that between the clocks.
#pragma once

#include "analysis/ranks/matching.h"

typedef struct {
    int64_t anchor_ns, offset_ns; // At its own time `anchor_ns` it is ahead by `offset_ns`.
    double drift;                 // Nanoseconds gained per nanosecond.
    int64_t error_ns;
} sonde_clock;

// How far the clock is ahead when it shows `time_ns`.
static inline int64_t sonde_clock_ahead(const sonde_clock *clock, int64_t time_ns)
{
    return clock->offset_ns + (int64_t)(clock->drift * ((double)time_ns - clock->anchor_ns));
}

// Fills in a clock per member, against the lowest rank that collectives connect it to.
bool sonde_clocks_fit(sonde_sorter *arrivals, sonde_clock *clocks, guint count, GError **error);

// Sorts the values, and returns the upper of two middle ones.
int64_t sonde_sort_for_median(int64_t *values, size_t count);
