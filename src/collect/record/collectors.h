// What -t can name, and how each gets into the target.
#pragma once

#include <stdbool.h>

typedef struct {
    const char *name;
    const char *summary;
    // A back end in lib/sonde/, whose path goes into `variable`. NULL if the guest core does it.
    const char *library;
    const char *variable;
    bool is_list; // The variable holds paths between colons, and the user's own are kept.
} sonde_collector;

// Ends with a NULL name. A collector may have several rows; only the first has a summary.
extern const sonde_collector sonde_collectors[];
