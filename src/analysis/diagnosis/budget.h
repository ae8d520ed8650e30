// Where each device's time went, from its first work to its last.
#pragma once

#include "analysis/diagnosis/graph/graph.h"

// They are exclusive, and add up to the window.
typedef enum {
    SONDE_PART_COMPUTE,
    SONDE_PART_COMMUNICATION,  // Without compute.
    SONDE_PART_COPY,           // Without either.
    SONDE_PART_HOST_LATE,      // Idle, before the next operation's launch call began.
    SONDE_PART_LAUNCH_LATENCY, // The rest of such a gap.
    SONDE_PART_QUEUED,         // Idle, though the next operation was launched before.
    SONDE_PART_UNEXPLAINED,    // Idle, and the next operation's launch is not in the trace.
    SONDE_PART_COUNT
} sonde_part;

typedef struct {
    int64_t device;   // A track. With the next, it is the order of rows.
    int64_t start_ns; // Of the window.
    int64_t window_ns, busy_ns;
    int64_t communication_ns; // Overlapped or not.
    int64_t parts[SONDE_PART_COUNT];
    int64_t late_after_sync_ns; // Host-late time just after the host had waited for the device.
    int64_t late_while[SONDE_DOING_COUNT];
    int64_t operations;
    int32_t step;
} sonde_budget;

// Of sonde_budget, one per device that works in `range`, without `late_while`.
GArray *sonde_budgets_new(const sonde_graph *graph, sonde_range range);

// Gives the sink the table, with a row per device, or per device and step.
bool sonde_budget_show(const sonde_graph *graph, bool by_step, const char *name, sonde_sink *sink,
                       GError **error);
