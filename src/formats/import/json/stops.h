// Finds the bytes at which the scan of a JSON string must stop and look: quotes, backslashes,
// control characters and all that is not ASCII. Uses libc only, so that it cross-compiles for
// tests.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SONDE_STOPS_STRIDE 64

// Sets bit i % 8 of bits[i / 8] if data[i] is a stop. `size` is a multiple of SONDE_STOPS_STRIDE.
typedef void sonde_mark_stops(const char *data, size_t size, uint8_t *bits);

typedef struct {
    const char *name;
    sonde_mark_stops *mark;
} sonde_stops_path;

// The paths that this processor can run, fastest first. The last is scalar, and then comes {0}.
const sonde_stops_path *sonde_stops_paths(void);
