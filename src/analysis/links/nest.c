#include "analysis/links/nest.h"

enum {
    FIRST_SWEEP_DEPTH = 64
};

struct sonde_nest {
    sonde_report *report;
    sonde_selection selection;
    sonde_nest_visitor visitor;
    sonde_track_id track;
    sonde_cursor *cursor;
    const sonde_event *next;
    char *frames;
    size_t depth, capacity;
    int64_t now_ns; // Self time is given out up to here.
};

sonde_nest *sonde_nest_new(sonde_report *report, sonde_selection selection,
                           sonde_nest_visitor visitor)
{
    sonde_nest *nest = g_new(sonde_nest, 1);
    visitor.frame_size = MAX(visitor.frame_size, sizeof(sonde_frame));
    *nest = (sonde_nest){.report = report, .selection = selection, .visitor = visitor};
    nest->selection.types = SONDE_BIT(SONDE_SPAN);
    nest->selection.ordered = true;
    nest->selection.tracks = &nest->track;
    nest->selection.track_count = 1;
    nest->capacity = FIRST_SWEEP_DEPTH;
    nest->frames = g_malloc_n(nest->capacity, visitor.frame_size);
    return nest;
}

void sonde_nest_free(sonde_nest *nest)
{
    if (!nest)
        return;
    sonde_cursor_free(nest->cursor);
    g_free(nest->frames);
    g_free(nest);
}

static sonde_frame *frame_at(const sonde_nest *nest, size_t level)
{
    return (sonde_frame *)(nest->frames + level * nest->visitor.frame_size);
}

// The frame on top of the first `depth`.
static sonde_frame *top_of(const sonde_nest *nest, size_t depth)
{
    return depth ? frame_at(nest, depth - 1) : NULL;
}

static void close_until(sonde_nest *nest, int64_t time_ns)
{
    for (; nest->depth; nest->depth--) {
        sonde_frame *top = top_of(nest, nest->depth);
        int64_t until_ns = MIN(top->span.end_ns, time_ns);
        if (until_ns > nest->now_ns) {
            top->self_ns += until_ns - nest->now_ns;
            if (nest->visitor.own_time)
                nest->visitor.own_time(top, (sonde_range){nest->now_ns, until_ns},
                                       nest->visitor.context);
            nest->now_ns = until_ns;
        }
        if (top->span.end_ns > time_ns)
            break;
        if (nest->visitor.close)
            nest->visitor.close(top, top_of(nest, nest->depth - 1), nest->visitor.context);
    }
    nest->now_ns = time_ns;
}

// Spans that overlap without nesting leave ended frames under open ones. Clearing those only when
// the stack is full keeps both its size and the cost linear in what is really open.
static void make_room(sonde_nest *nest)
{
    size_t kept = 0;
    for (size_t level = 0; level < nest->depth; level++) {
        sonde_frame *frame = frame_at(nest, level);
        if (frame->span.end_ns > nest->now_ns)
            memmove(frame_at(nest, kept++), frame, nest->visitor.frame_size);
        else if (nest->visitor.close)
            nest->visitor.close(frame, top_of(nest, kept), nest->visitor.context);
    }
    nest->depth = kept;
    if (kept > nest->capacity / 2) {
        nest->capacity *= 2;
        nest->frames = g_realloc_n(nest->frames, nest->capacity, nest->visitor.frame_size);
    }
}

static void open_frame(sonde_nest *nest, const sonde_event *event)
{
    close_until(nest, event->start_ns);
    if (nest->depth == nest->capacity)
        make_room(nest);
    sonde_frame *parent = top_of(nest, nest->depth);
    sonde_frame *frame = memset(frame_at(nest, nest->depth++), 0, nest->visitor.frame_size);
    frame->span = sonde_span_ref_of(event);
    if (nest->visitor.open)
        nest->visitor.open(frame, parent, event, nest->visitor.context);
}

void sonde_nest_advance(sonde_nest *nest, sonde_track_id track, int64_t time_ns)
{
    if (track != nest->track) {
        nest->track = track;
        nest->depth = 0;
        sonde_cursor_free(nest->cursor);
        nest->cursor = sonde_cursor_new(nest->report, &nest->selection);
        nest->next = sonde_cursor_next(nest->cursor);
    }
    for (; nest->next && nest->next->start_ns <= time_ns;
         nest->next = sonde_cursor_next(nest->cursor))
        open_frame(nest, nest->next);
}

void sonde_nest_finish(sonde_nest *nest, sonde_track_id track)
{
    sonde_nest_advance(nest, track, INT64_MAX);
    close_until(nest, INT64_MAX);
}

void *sonde_nest_around(const sonde_nest *nest, const void *inner, uint32_t kinds,
                        sonde_range range)
{
    size_t depth = inner ? (size_t)((const char *)inner - nest->frames) / nest->visitor.frame_size
                         : nest->depth;
    for (; depth; depth--) {
        sonde_frame *frame = top_of(nest, depth);
        if ((kinds & SONDE_BIT(frame->span.kind)) && frame->span.start_ns <= range.start_ns &&
            range.end_ns <= frame->span.end_ns)
            return frame;
    }
    return NULL;
}
