#include "formats/export/trace_event/lanes.h"

void sonde_lanes_clear(sonde_lanes *lanes)
{
    for (int lane = 0; lane < lanes->count; lane++)
        g_array_unref(lanes->open_ends[lane]);
}

static int64_t innermost_end(const GArray *ends)
{
    return g_array_index(ends, int64_t, ends->len - 1);
}

int sonde_lanes_place(sonde_lanes *lanes, const sonde_event *span)
{
    int64_t end_ns = sonde_event_end(span);
    for (int lane = 0; lane < SONDE_MAX_LANES; lane++) {
        if (lane == lanes->count)
            lanes->open_ends[lanes->count++] = g_array_new(false, false, sizeof(int64_t));
        GArray *ends = lanes->open_ends[lane];
        while (ends->len && innermost_end(ends) <= span->start_ns)
            g_array_set_size(ends, ends->len - 1);
        if (ends->len == 0 || end_ns <= innermost_end(ends)) {
            g_array_append_val(ends, end_ns);
            return lanes->latest = lane;
        }
    }
    return -1;
}

int sonde_lanes_at(const sonde_lanes *lanes, int64_t time_ns)
{
    bool lasts = lanes->latest > 0 && innermost_end(lanes->open_ends[lanes->latest]) >= time_ns;
    return lasts ? lanes->latest : 0;
}
