// One arena, as the controller reads it. Nothing in it is trusted.
#pragma once

#include "collect/record/threads.h"
#include "collect/wire/arena.h"

typedef struct sonde_source sonde_source;

// Maps `memory`, which stays the caller's. NULL, with errno set, if it is not such an arena.
sonde_source *sonde_source_open(sonde_threads *threads, int memory, sonde_layout layout);
void sonde_source_set_state(sonde_source *source, sonde_arena_state state);

// Empties the rings, and writes as much as takes a moment. Returns how many words it moved.
uint64_t sonde_source_drain(sonde_source *source);
// Whether draining has left records to write.
bool sonde_source_is_behind(const sonde_source *source);
// Brings the report's losses and device clocks up to date.
void sonde_source_publish(sonde_source *source);
// Writes the rest, and frees the source. `has_ended` is false if its program runs on.
void sonde_source_close(sonde_source *source, int64_t end_ns, bool has_ended);
