// Turns scanned events into those of a report. Each thread has a decoder.
#pragma once

#include "formats/import/trace_event/held.h"
#include "formats/import/trace_event/shapes.h"

typedef struct {
    sonde_range extent; // From the first start after time 0 to the last end.
    uint64_t without_phase, without_time, impossible, without_duration;
} sonde_decode_totals;

#define SONDE_NO_TOTALS ((sonde_decode_totals){{INT64_MAX, INT64_MIN}})

typedef struct sonde_decoder sonde_decoder;

// It shares a memory budget with the decoders of all `threads`.
sonde_decoder *sonde_decoder_new(const sonde_shape_context *context, sonde_held *held, int threads);
// `place` is the event's number in the file.
void sonde_decode(sonde_decoder *decoder, sonde_record record, uint64_t place);
// Writes what is buffered, and gives what this decoder has seen.
sonde_decode_totals sonde_decoder_finish(sonde_decoder *decoder);

// Valid JSON as a value. Integers past 64 bits become reals.
json_t *sonde_load_json(sonde_text text);
