// Streams selected events, merging overlapping chunks when they are wanted in order.
#include "core/base/heap.h"
#include "core/base/order.h"
#include "core/report/parked.h"
#include "core/report/pyramid.h"
#include "core/report/reader_private.h"

enum {
    // Past this, further open chunks are parked on disk.
    OPEN_BUDGET = 48 << 20,
    // A selection this narrow is likely to be repeated nearby, as the viewer does.
    MOST_CHUNKS_TO_CACHE = 8,
};

// The first field is the sort key.
typedef struct {
    int64_t start_ns, number;
} waiting_chunk;

// An open chunk, and its next selected event.
typedef struct {
    const sonde_event *current;
    sonde_chunk *chunk; // NULL once parked.
    sonde_parked parked;
    const sonde_track_info *track;
    sonde_range range; // In the file's times.
    uint64_t first_id;
    uint32_t row, end_row;
    sonde_event event;
    sonde_arg args[];
} source;

struct sonde_cursor {
    sonde_report *report;
    sonde_selection selection;
    sonde_range range;
    uint32_t first_row, end_row;
    GArray *waiting;
    guint next_waiting;
    GPtrArray *open; // A heap of sources.
    size_t footprint;
    sonde_parking parking;
    bool has_current;
};

static void free_source(void *data)
{
    source *from = data;
    sonde_chunk_unref(from->chunk);
    sonde_bytes_clear(&from->parked.buffer);
    g_free(from);
}

static sonde_cursor *new_cursor(sonde_report *report, const sonde_selection *selection)
{
    sonde_cursor *cursor = g_new0(sonde_cursor, 1);
    cursor->report = report;
    cursor->selection = *selection;
    cursor->selection.types = selection->types ? selection->types : UINT32_MAX;
    cursor->selection.kinds = selection->kinds ? selection->kinds : UINT32_MAX;
    cursor->range = selection->range ? *selection->range : SONDE_ALL_TIME;
    cursor->end_row = SONDE_CHUNK_EVENTS;
    cursor->waiting = g_array_new(FALSE, FALSE, sizeof(waiting_chunk));
    cursor->open = g_ptr_array_new_with_free_func(free_source);
    return cursor;
}

static void select_chunks(sonde_cursor *cursor, sonde_track_id id)
{
    const sonde_report *report = cursor->report;
    const sonde_track *track = sonde_report_track(report, id);
    sonde_range range = sonde_range_in_file(track, cursor->range);
    for (uint32_t i = report->first_chunk[track->id]; i < report->first_chunk[track->id + 1]; i++) {
        const sonde_chunk_head *head = &sonde_report_node(report, i)->head;
        if (head->types & cursor->selection.types &&
            sonde_kinds_as_read(track, head->kinds) & cursor->selection.kinds &&
            sonde_may_overlap(range, head)) {
            waiting_chunk chunk = {head->start_ns + track->info.clock_offset_ns, i};
            g_array_append_val(cursor->waiting, chunk);
        }
    }
}

sonde_cursor *sonde_cursor_new(sonde_report *report, const sonde_selection *selection)
{
    sonde_cursor *cursor = new_cursor(report, selection);
    size_t count = selection->tracks ? selection->track_count : sonde_report_track_count(report);
    for (size_t i = 0; i < count; i++)
        select_chunks(cursor, selection->tracks ? selection->tracks[i] : i + 1);
    if (selection->ordered)
        sonde_sort_records(cursor->waiting->data, cursor->waiting->len, sizeof(waiting_chunk), 1);
    return cursor;
}

sonde_cursor *sonde_cursor_at(sonde_report *report, uint64_t event_id, sonde_args_wanted args)
{
    sonde_cursor *cursor = new_cursor(report, &(sonde_selection){.args = args});
    cursor->first_row = event_id % SONDE_CHUNK_EVENTS;
    cursor->end_row = cursor->first_row + 1;
    waiting_chunk chunk = {.number = (int64_t)(event_id / SONDE_CHUNK_EVENTS)};
    if (chunk.number < report->chunk_count)
        g_array_append_val(cursor->waiting, chunk);
    return cursor;
}

static inline const sonde_event *next_in_chunk(const sonde_selection *selection, source *from)
{
    const sonde_chunk *chunk = from->chunk;
    for (uint32_t row = from->row; row < from->end_row; row++) {
        const sonde_event *shape = &chunk->shapes[chunk->shape[row]];
        uint8_t kind = shape->kind == SONDE_KIND_OTHER ? from->track->default_kind : shape->kind;
        uint16_t flags = shape->flags | from->track->default_flags;
        int64_t start_ns = chunk->start_ns[row];
        if (start_ns >= from->range.end_ns)
            break;
        if (!(SONDE_BIT(kind) & selection->kinds) || !(SONDE_BIT(shape->type) & selection->types) ||
            flags & selection->without_flags ||
            !sonde_overlaps(from->range, start_ns, start_ns + chunk->duration_ns[row]))
            continue;
        sonde_chunk_event(chunk, row, &from->event, from->args);
        from->event.start_ns = start_ns + from->track->clock_offset_ns;
        from->event.kind = kind;
        from->event.flags = flags;
        from->event.id = from->first_id + row;
        from->row = row + 1;
        return &from->event;
    }
    return NULL;
}

static inline bool advance(sonde_cursor *cursor, source *from)
{
    from->current = G_LIKELY(from->chunk) ? next_in_chunk(&cursor->selection, from)
                                          : sonde_parked_next(&cursor->parking, &from->parked);
    return from->current != NULL;
}

static inline bool source_precedes(const void *a, const void *b)
{
    const sonde_event *left = ((const source *)a)->current, *right = ((const source *)b)->current;
    if (left->start_ns != right->start_ns)
        return left->start_ns < right->start_ns;
    if (left->duration_ns != right->duration_ns)
        return left->duration_ns > right->duration_ns;
    return left->id < right->id;
}

static void close_source(sonde_cursor *cursor, source *from)
{
    cursor->footprint -= from->chunk ? from->chunk->footprint : 0;
    free_source(from);
}

static void park(sonde_cursor *cursor, source *from)
{
    while (advance(cursor, from))
        sonde_parked_add(&from->parked, from->current);
    sonde_park(&cursor->parking, &from->parked);
    cursor->footprint -= from->chunk->footprint;
    sonde_chunk_unref(g_steal_pointer(&from->chunk));
}

static void open_chunk(sonde_cursor *cursor, uint32_t number)
{
    sonde_chunk *chunk = sonde_report_chunk(cursor->report, number, cursor->selection.args,
                                            cursor->waiting->len <= MOST_CHUNKS_TO_CACHE);
    if (!chunk)
        return;
    const sonde_track *track =
        sonde_report_track(cursor->report, sonde_report_node(cursor->report, number)->head.track);
    source *from = g_malloc0(sizeof *from + chunk->most_args * sizeof *from->args);
    from->chunk = chunk;
    from->track = &track->info;
    from->range = sonde_range_in_file(track, cursor->range);
    from->first_id = (uint64_t)number * SONDE_CHUNK_EVENTS;
    from->row = cursor->first_row;
    from->end_row = MIN(cursor->end_row, chunk->count);
    cursor->footprint += chunk->footprint;
    if (cursor->footprint > OPEN_BUDGET && cursor->open->len > 0)
        park(cursor, from);
    if (advance(cursor, from))
        sonde_heap_push(cursor->open, from, source_precedes);
    else
        close_source(cursor, from);
}

const sonde_event *sonde_cursor_next(sonde_cursor *cursor)
{
    GPtrArray *open = cursor->open;
    if (cursor->has_current) {
        if (!advance(cursor, open->pdata[0]))
            close_source(cursor, sonde_heap_pop(open, source_precedes));
        else if (open->len > 1)
            sonde_heap_settle(open, source_precedes);
    }
    for (; cursor->next_waiting < cursor->waiting->len; cursor->next_waiting++) {
        const waiting_chunk *next =
            &g_array_index(cursor->waiting, waiting_chunk, cursor->next_waiting);
        if (open->len > 0 && (!cursor->selection.ordered ||
                              next->start_ns > ((source *)open->pdata[0])->current->start_ns))
            break;
        open_chunk(cursor, next->number);
    }
    cursor->has_current = open->len > 0;
    return cursor->has_current ? ((source *)open->pdata[0])->current : NULL;
}

void sonde_cursor_free(sonde_cursor *cursor)
{
    if (!cursor)
        return;
    g_array_unref(cursor->waiting);
    g_ptr_array_unref(cursor->open);
    sonde_parking_clear(&cursor->parking);
    g_free(cursor);
}
