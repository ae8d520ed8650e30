// Reads a Trace Event file on all cores.
//
// The input is cut into blocks where an event seems to start, and each thread splits a block on
// that guess. The threads then take turns, in the order of the blocks, to check that the block
// before really ended there. If not, the block is split again together with what was left over,
// so the result never depends on the guess.
#pragma once

#include "formats/import/input.h"
#include "formats/import/json/document.h"

// The result is the same for all values; zero chooses the best.
typedef struct {
    size_t block_size;
    int threads;
    sonde_mark_stops *mark;
} sonde_json_tuning;

typedef struct {
    void *context;
    // Called for one batch at a time, in the order of the file.
    bool (*in_turn)(void *context, const sonde_json_batch *batch, uint64_t first_event,
                    GError **error);
    // Each thread has a state, and takes its batches after their turn, in parallel.
    void *(*begin_thread)(void *context, int threads);
    void (*take)(void *state, const sonde_json_batch *batch, uint64_t first_event);
    void (*end_thread)(void *state);
} sonde_json_consumer;

typedef struct {
    uint64_t repairs[SONDE_REPAIR_COUNT];
    uint64_t events;
    bool has_event_list;
    bool ends_early;
} sonde_json_outcome;

bool sonde_json_read(sonde_input *input, sonde_json_tuning tuning,
                     const sonde_json_consumer *consumer, sonde_json_outcome *outcome,
                     GError **error);
