// The changes that a what-if makes.
#pragma once

#include "analysis/diagnosis/graph/graph.h"
#include "analysis/diagnosis/what_if.h"

typedef enum {
    SONDE_CHANGE_SCALE,
    SONDE_CHANGE_UNBLOCK,    // Host calls return at once, and the device's work stays.
    SONDE_CHANGE_RUN_BEHIND, // It runs on the side, in order, and nothing waits for it.
    SONDE_CHANGE_RUN_AHEAD,  // It runs on the side, in order, without waiting to be asked.
} sonde_change_type;

typedef struct {
    sonde_change_type type;
    double scale;        // Of durations.
    uint32_t activities; // A SONDE_BIT mask, or else:
    char *name;
    bool has_matched;
} sonde_change;

struct sonde_scenario {
    char *text;
    GArray *changes;  // Of sonde_change.
    GArray *verdicts; // By name id: 0 if not known yet, -1 for no change, else an index plus one.
};

// The change that applies to a name, or NULL. Use it with one report only.
sonde_change *sonde_change_of_name(sonde_scenario *scenario, sonde_report *report,
                                   uint32_t name_id);
