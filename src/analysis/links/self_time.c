#include "analysis/links/self_time.h"

#include "analysis/links/nest.h"
#include "core/base/intervals.h"

typedef struct {
    sonde_frame frame;
    sonde_self_piece piece; // All but the range.
} open_span;

typedef struct {
    sonde_range range;
    int64_t reached_ns; // The end of the latest piece.
    sonde_self_visitor *visit;
    void *context;
} walk;

static const sonde_self_piece outside = {.name = SONDE_NO_NAME, .context = SONDE_NO_NAME};

static void give(walk *state, sonde_self_piece piece, sonde_range range)
{
    piece.range = sonde_range_intersect(range, state->range);
    if (!piece.is_first && !sonde_range_length(piece.range))
        return;
    state->reached_ns = piece.range.end_ns;
    state->visit(&piece, state->context);
}

static void give_own_time(void *frame, sonde_range range, void *context)
{
    give(context, ((const open_span *)frame)->piece, range);
}

static void enter(void *frame, void *parent, const sonde_event *event, void *context)
{
    walk *state = context;
    sonde_self_piece *own = &((open_span *)frame)->piece;
    const sonde_self_piece *around = parent ? &((const open_span *)parent)->piece : &outside;
    int64_t start_ns = MAX(event->start_ns, state->range.start_ns);
    if (!parent)
        give(state, outside, (sonde_range){state->reached_ns, start_ns});
    // How a runtime waits is its own affair; the call is what the program asked for.
    bool is_part_of_call = event->kind == SONDE_KIND_OS && (around->kind == SONDE_KIND_API ||
                                                            around->kind == SONDE_KIND_COLLECTIVE);
    if (is_part_of_call || event->action == SONDE_ACTION_STEP) {
        *own = is_part_of_call ? *around : outside;
        state->reached_ns = start_ns;
        return;
    }
    bool is_context = event->kind == SONDE_KIND_RANGE || event->action == SONDE_ACTION_LOAD_DATA;
    *own = (sonde_self_piece){
        .name = event->name_id,
        .context = is_context ? event->name_id : around->context,
        .kinds = around->kinds | SONDE_BIT(event->kind),
        .kind = event->kind,
        .action = event->action ? event->action : around->action,
        .is_wait = event->flags & SONDE_FLAG_WAIT,
        .is_first = true,
        .id = event->id,
    };
    give(state, *own, (sonde_range){start_ns, start_ns});
    own->is_first = false;
}

void sonde_self_time_walk(sonde_report *report, sonde_track_id thread, uint32_t kinds,
                          sonde_range range, sonde_self_visitor *visit, void *context)
{
    walk state = {range, INT64_MAX, visit, context};
    g_autoptr(sonde_nest) nest =
        sonde_nest_new(report,
                       (sonde_selection){.kinds = kinds,
                                         .without_flags = SONDE_FLAG_DUPLICATE | SONDE_FLAG_ASYNC,
                                         .range = &range},
                       (sonde_nest_visitor){.frame_size = sizeof(open_span),
                                            .open = enter,
                                            .own_time = give_own_time,
                                            .context = &state});
    sonde_nest_finish(nest, thread);
}
