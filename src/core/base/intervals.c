#include "core/base/intervals.h"

bool sonde_sweep_next(sonde_sweep *sweep, int64_t until_ns, sonde_piece *piece)
{
    if (!sweep->started || sweep->now_ns >= until_ns)
        return false;
    *piece = (sonde_piece){.range = {sweep->now_ns, until_ns}};
    for (unsigned layer = 0; layer < SONDE_SWEEP_LAYERS; layer++) {
        if (sweep->reach_ns[layer] > sweep->now_ns) {
            piece->layers |= 1U << layer;
            piece->range.end_ns = MIN(piece->range.end_ns, sweep->reach_ns[layer]);
        }
    }
    sweep->now_ns = piece->range.end_ns;
    return true;
}

void sonde_sweep_add(sonde_sweep *sweep, unsigned layer, sonde_range range)
{
    if (!sweep->started) {
        sweep->started = true;
        sweep->now_ns = range.start_ns;
        for (unsigned each = 0; each < SONDE_SWEEP_LAYERS; each++)
            sweep->reach_ns[each] = range.start_ns;
    }
    sweep->reach_ns[layer] = MAX(sweep->reach_ns[layer], range.end_ns);
}

int64_t sonde_sweep_reach(const sonde_sweep *sweep)
{
    int64_t reach_ns = sweep->reach_ns[0];
    for (unsigned layer = 1; layer < SONDE_SWEEP_LAYERS; layer++)
        reach_ns = MAX(reach_ns, sweep->reach_ns[layer]);
    return reach_ns;
}
