#include "analysis/self_time.h"

#include "core/base/intervals.h"

typedef struct {
    GArray *open; // Of sonde_self_piece with their spans' whole ranges, the innermost last.
    int64_t now_ns;
    sonde_self_visitor *visit;
    void *context;
} walk;

static const sonde_self_piece outside = {
    .range.end_ns = INT64_MAX, .name = SONDE_NO_NAME, .context = SONDE_NO_NAME};

static sonde_self_piece *innermost(const walk *state)
{
    return &g_array_index(state->open, sonde_self_piece, state->open->len - 1);
}

static void advance(walk *state, int64_t time_ns)
{
    for (;;) {
        sonde_self_piece *span = innermost(state), piece = *span;
        piece.range = (sonde_range){state->now_ns, MIN(time_ns, span->range.end_ns)};
        if (piece.is_first || piece.range.end_ns > piece.range.start_ns)
            state->visit(&piece, state->context);
        span->is_first = false;
        state->now_ns = MAX(state->now_ns, piece.range.end_ns);
        if (state->open->len == 1 || span->range.end_ns > time_ns)
            return;
        g_array_set_size(state->open, state->open->len - 1);
    }
}

static void enter(walk *state, const sonde_event *event, sonde_range range)
{
    const sonde_self_piece *around = innermost(state);
    // How a runtime waits is its own affair; the call is what the program asked for.
    if (event->kind == SONDE_KIND_OS &&
        (around->kind == SONDE_KIND_API || around->kind == SONDE_KIND_COLLECTIVE))
        return;
    bool is_step = event->action == SONDE_ACTION_STEP;
    bool is_context = event->kind == SONDE_KIND_RANGE || event->action == SONDE_ACTION_LOAD_DATA;
    sonde_self_piece span = {
        .range = range,
        .name = event->name_id,
        .context = is_context ? event->name_id : around->context,
        .kinds = around->kinds | SONDE_BIT(event->kind),
        .kind = event->kind,
        .action = event->action ? event->action : around->action,
        .is_wait = event->flags & SONDE_FLAG_WAIT,
        .is_first = true,
        .id = event->id,
    };
    if (is_step) {
        span = outside;
        span.range = range;
    }
    // A span that this one outlasts never shows again; dropping it keeps the stack short.
    while (state->open->len > 1 && innermost(state)->range.end_ns <= range.end_ns)
        g_array_set_size(state->open, state->open->len - 1);
    g_array_append_val(state->open, span);
}

void sonde_self_time_walk(sonde_report *report, sonde_track_id thread, uint32_t kinds,
                          sonde_range range, sonde_self_visitor *visit, void *context)
{
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof outside);
    g_array_append_vals(open, &outside, 1);
    walk state = {.open = open, .now_ns = INT64_MAX, .visit = visit, .context = context};
    int64_t last_end_ns = INT64_MIN;
    g_autoptr(sonde_cursor) cursor = sonde_cursor_new(
        report, &(sonde_selection){.types = SONDE_BIT(SONDE_SPAN),
                                   .kinds = kinds,
                                   .without_flags = SONDE_FLAG_DUPLICATE | SONDE_FLAG_ASYNC,
                                   .tracks = &thread,
                                   .track_count = 1,
                                   .range = &range,
                                   .ordered = true});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        sonde_range span =
            sonde_range_intersect((sonde_range){event->start_ns, sonde_event_end(event)}, range);
        state.now_ns = MIN(state.now_ns, span.start_ns);
        advance(&state, span.start_ns);
        enter(&state, event, span);
        last_end_ns = MAX(last_end_ns, span.end_ns);
    }
    advance(&state, last_end_ns);
}
