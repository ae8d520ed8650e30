// The hot path of the drain: records of calls.
#pragma once

#include "collect/record/decoder.h"

// Writes the calls at the start of `words`, up to the first record that is not a sound call.
// Returns how many words they took.
size_t sonde_calls_read(sonde_decoder *decoder, sonde_ring_context *ring, const uint64_t *words,
                        size_t count);
