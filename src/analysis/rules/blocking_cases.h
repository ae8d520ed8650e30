// Finds the cases of the four blocking rules together, in one pass over the device's transfers and
// one over the host's calls. The full join of links/ costs several times as much.
#pragma once

#include "analysis/rules/listing.h"

typedef enum {
    SONDE_SYNCHRONOUS_COPY,
    SONDE_PAGEABLE_ASYNC_COPY,
    SONDE_SYNCHRONOUS_MEMSET,
    SONDE_SYNCHRONISING_CALL,
} sonde_blocking_rule;

typedef struct {
    sonde_listed order; // By the duration of the transfer, or else of the call.
    int64_t bytes;      // -1 if unknown.
    uint32_t call_name;
    sonde_track_id track;
    uint8_t rule; // sonde_blocking_rule
    uint8_t source_memory, target_memory;
} sonde_blocking_case;

// Adds that rule's cases to the listing. They are found once per `request->shared`.
bool sonde_list_blocking_cases(sonde_listing *listing, sonde_blocking_rule rule, GError **error);
