// Unions, intersections and gaps of intervals that arrive in order of their starts, in constant
// memory. Each interval belongs to a layer, and time is cut into pieces by the layers that cover
// it:
//
//   for each interval:
//       while (sonde_sweep_next(&sweep, interval.start_ns, &piece)) use(piece);
//       sonde_sweep_add(&sweep, layer, interval);
//   while (sonde_sweep_next(&sweep, sonde_sweep_reach(&sweep), &piece)) use(piece);
#pragma once

#include "core/base/time.h"

// 0 for a range that is empty or inverted.
static inline int64_t sonde_range_length(sonde_range range)
{
    return range.end_ns > range.start_ns ? range.end_ns - range.start_ns : 0;
}

// Inverted if they are apart.
static inline sonde_range sonde_range_intersect(sonde_range a, sonde_range b)
{
    return (sonde_range){MAX(a.start_ns, b.start_ns), MIN(a.end_ns, b.end_ns)};
}

static inline int64_t sonde_range_overlap(sonde_range a, sonde_range b)
{
    return sonde_range_length(sonde_range_intersect(a, b));
}

// The hull of nothing.
#define SONDE_NO_TIME ((sonde_range){INT64_MAX, INT64_MIN})

static inline sonde_range sonde_range_hull(sonde_range a, sonde_range b)
{
    return (sonde_range){MIN(a.start_ns, b.start_ns), MAX(a.end_ns, b.end_ns)};
}

#define SONDE_SWEEP_LAYERS 4

// Starts zeroed. Its pieces begin at the first interval's start.
typedef struct {
    bool started;
    int64_t now_ns; // Pieces have been given out up to here.
    int64_t reach_ns[SONDE_SWEEP_LAYERS];
} sonde_sweep;

// Never empty. Neighbours may have the same layers.
typedef struct {
    sonde_range range;
    unsigned layers; // Bit N is set if layer N covers it; 0 is a gap.
} sonde_piece;

// Takes the next piece that lies before `until_ns`. False when there is none.
bool sonde_sweep_next(sonde_sweep *sweep, int64_t until_ns, sonde_piece *piece);
// Take every piece before `range.start_ns` first.
void sonde_sweep_add(sonde_sweep *sweep, unsigned layer, sonde_range range);
// The last end so far.
int64_t sonde_sweep_reach(const sonde_sweep *sweep);
