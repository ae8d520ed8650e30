// Events that cannot be written until the whole file is read: halves of spans, Ascend tasks that
// flows tie to their operators, and events whose time may be impossible. Holding is thread-safe.
#pragma once

#include "formats/import/ascend_csv/details.h"
#include "formats/import/importer.h"

typedef struct sonde_held sonde_held;

sonde_held *sonde_held_new(void);
void sonde_held_free(sonde_held *held);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_held, sonde_held_free)

typedef enum {
    SONDE_HALF_BEGIN,
    SONDE_HALF_END,
    SONDE_HALF_ALONE, // A span that never got its duration.
} sonde_half;

// An end closes the latest open begin of its `group`. `place` is its number in the file.
void sonde_hold_half(sonde_held *held, const sonde_event *event, sonde_half half, int64_t group,
                     uint64_t place);
// A task gets the ids of the spans at the other ends of the flows that end at its start.
void sonde_hold_task(sonde_held *held, const sonde_event *task, uint64_t place);
// One end of such a flow. `meaning` and `key` are the id of the span at its start.
void sonde_hold_link(sonde_held *held, const sonde_event *flow, bool is_start, int64_t flow_id,
                     sonde_meaning meaning, int64_t key);
// An event at or before time 0.
void sonde_hold_early(sonde_held *held, const sonde_event *event, uint64_t place);

// Writes them all. `others` runs from the first start after 0 to the last end; `details` may be
// NULL.
bool sonde_held_release(sonde_held *held, sonde_writer *writer, sonde_range others,
                        const sonde_ascend_details *details, GError **error);
