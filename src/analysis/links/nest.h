// Walks the spans of one track at a time in order, keeping those that are open as a stack.
#pragma once

#include "analysis/links/links.h"

// A visitor's frame is a struct that begins with this. The rest starts zeroed.
typedef struct {
    sonde_span_ref span;
    // The time in which no span that started later was open. Final when the frame closes.
    int64_t self_ns;
} sonde_frame;

// All of it is optional. `parent` is the frame below, or NULL.
typedef struct {
    size_t frame_size;
    void (*open)(void *frame, void *parent, const sonde_event *event, void *context);
    void (*close)(void *frame, void *parent, void *context);
    void *context;
    // Each stretch that adds to a frame's self time, in order.
    void (*own_time)(void *frame, sonde_range range, void *context);
} sonde_nest_visitor;

typedef struct sonde_nest sonde_nest;

// Walks the spans of `selection`, whose tracks are ignored. It borrows the selection's range.
sonde_nest *sonde_nest_new(sonde_report *report, sonde_selection selection,
                           sonde_nest_visitor visitor);
void sonde_nest_free(sonde_nest *nest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_nest, sonde_nest_free)

// Opens the spans of `track` that start at or before `time_ns`, which must not go back. A new track
// abandons the one before.
void sonde_nest_advance(sonde_nest *nest, sonde_track_id track, int64_t time_ns);
// Visits the rest of `track`, and closes every frame.
void sonde_nest_finish(sonde_nest *nest, sonde_track_id track);

// The innermost frame of `kinds` that holds all of `range`, or NULL. With `inner`, the next one
// outside that frame. Advance to the range's start first. Frames move when the nest advances.
void *sonde_nest_around(const sonde_nest *nest, const void *inner, uint32_t kinds,
                        sonde_range range);
