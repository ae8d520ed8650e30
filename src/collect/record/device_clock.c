#include "collect/record/device_clock.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

// No true time or offset is near this, and sums of a few such values cannot overflow.
#define PLAUSIBLE_NS (SONDE_UNBOUNDED_NS / 8)

static bool is_plausible(int64_t ns)
{
    return ns > -PLAUSIBLE_NS && ns < PLAUSIBLE_NS;
}

int64_t sonde_device_clock_time(const sonde_device_clock *clock, uint64_t device_ns)
{
    return (int64_t)(device_ns - (uint64_t)clock->base_ns + (uint64_t)clock->drift_ns);
}

void sonde_device_clock_observe(sonde_device_clock *clock, int64_t not_before_ns,
                                uint64_t device_ns, int64_t not_after_ns)
{
    if (clock->observations == 0)
        *clock = (sonde_device_clock){(int64_t)device_ns, -SONDE_UNBOUNDED_NS, SONDE_UNBOUNDED_NS};
    int64_t time_ns = sonde_device_clock_time(clock, device_ns);
    bool has_low = is_plausible(not_before_ns), has_high = is_plausible(not_after_ns);
    if (!is_plausible(time_ns) || !(has_low || has_high) || not_after_ns < not_before_ns)
        return;
    int64_t low_ns = has_low ? not_before_ns - time_ns : -SONDE_UNBOUNDED_NS;
    int64_t high_ns = has_high ? not_after_ns - time_ns : SONDE_UNBOUNDED_NS;
    int64_t step_ns = low_ns > clock->high_ns   ? low_ns - clock->high_ns
                      : high_ns < clock->low_ns ? high_ns - clock->low_ns
                                                : 0;
    if (!is_plausible(clock->drift_ns + step_ns))
        return;
    clock->drift_ns += step_ns;
    clock->largest_step_ns = MAX(clock->largest_step_ns, llabs(step_ns));
    if (has_low)
        clock->low_ns = MAX(clock->low_ns, low_ns - step_ns);
    if (has_high)
        clock->high_ns = MIN(clock->high_ns, high_ns - step_ns);
    clock->observations++;
}

static bool is_bracketed(const sonde_device_clock *clock)
{
    return clock->low_ns > -SONDE_UNBOUNDED_NS && clock->high_ns < SONDE_UNBOUNDED_NS;
}

int64_t sonde_device_clock_offset(const sonde_device_clock *clock)
{
    if (clock->observations == 0)
        return 0;
    if (is_bracketed(clock))
        return clock->low_ns + (clock->high_ns - clock->low_ns) / 2;
    return clock->low_ns > -SONDE_UNBOUNDED_NS ? clock->low_ns : clock->high_ns;
}

int64_t sonde_device_clock_error(const sonde_device_clock *clock)
{
    return clock->largest_step_ns +
           (is_bracketed(clock) ? (clock->high_ns - clock->low_ns + 1) / 2 : 0);
}
