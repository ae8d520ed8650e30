// Fits a device's clock to the host's, from moments that are known to lie between two host times.
//
// Each observation bounds the offset, and the fit is the middle of what all of them allow. When one
// contradicts the others the clocks have drifted: from then on, all of the device's times move by
// the least that satisfies it. So every observation holds for the events that follow it.
#pragma once

#include <stdint.h>

typedef struct {
    int64_t base_ns;         // The first device time. Others count from it.
    int64_t low_ns, high_ns; // Bounds on the offset.
    int64_t drift_ns;        // Added to times as they are written.
    int64_t largest_step_ns;
    uint64_t observations;
} sonde_device_clock;

#define SONDE_UNBOUNDED_NS (INT64_C(1) << 60)

// Host times that are unknown are -SONDE_UNBOUNDED_NS and SONDE_UNBOUNDED_NS.
void sonde_device_clock_observe(sonde_device_clock *clock, int64_t not_before_ns,
                                uint64_t device_ns, int64_t not_after_ns);
// The time to write, to which readers add the offset.
int64_t sonde_device_clock_time(const sonde_device_clock *clock, uint64_t device_ns);
int64_t sonde_device_clock_offset(const sonde_device_clock *clock);
int64_t sonde_device_clock_error(const sonde_device_clock *clock);
