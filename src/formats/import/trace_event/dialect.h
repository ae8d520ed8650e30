// What one event means, as Kineto, Ascend and the others write it.
//
// Most of that follows from the event's shape: its phase, name, category, lane and argument keys.
// So it is worked out once for each shape, and only refined for each event.
#pragma once

#include <glib.h>

#include "core/report/event.h"

// The most arguments that describing and refining an event add.
#define SONDE_ADDED_ARGS 24

enum {
    SONDE_DIALECT_KINETO = 1 << 0,
    SONDE_DIALECT_ASCEND = 1 << 1,
};

enum {
    SONDE_REFINE_GEOMETRY = 1 << 0,    // Splits "grid" and "block".
    SONDE_REFINE_MESSAGE = 1 << 1,     // Multiplies out a collective's bytes.
    SONDE_REFINE_NUMBERS = 1 << 2,     // Reads numbers given as text, and those that mean "none".
    SONDE_REFINE_OPERATOR_ID = 1 << 3, // These two give it the id by which Ascend's flows find it.
    SONDE_REFINE_CORRELATION = 1 << 4,
};

// What the start of the file tells.
typedef struct {
    bool is_ascend;
    sonde_api device_api;
} sonde_file_traits;

typedef struct {
    // Comes with its name, category and arguments; leaves with the neutral model filled in.
    sonde_event event;
    sonde_arg *args; // The event's, with room for SONDE_ADDED_ARGS more.
    char phase;
    char scratch[32]; // For the text of an added argument.
    unsigned dialects, refinements;
    bool on_host, on_device; // What the event proves about its lane.
    bool awaits_links;       // An Ascend task, which flows tie to its operator.
    int64_t device, context; // Or SONDE_NO_NUMBER.
    const char *engine;      // Static: the name of the engine that it ran on, or NULL.
} sonde_description;

void sonde_describe_event(const sonde_file_traits *file, sonde_description *description);

// Applies the SONDE_REFINE_ steps to an event with room for more `args`. False if the result
// differs from the usual one in more than its values.
bool sonde_refine_event(unsigned refinements, int64_t thread, sonde_event *event, sonde_arg *args);

// An id for the span that starts at this time on this thread.
int64_t sonde_span_key(int64_t thread, int64_t start_ns);

// The argument with this name in the source, or NULL.
const sonde_arg *sonde_find_original(const sonde_event *event, const char *name);
int64_t sonde_original_int(const sonde_event *event, const char *name, int64_t absent);

// "MTE", "MME", "VME-CU" and the like, if `name` is one of stc-prof's engines; otherwise NULL.
const char *sonde_stc_engine(sonde_text name);
