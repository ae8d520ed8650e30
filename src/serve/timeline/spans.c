// A track's blocks, each given a lane so that nested and overlapping spans stay apart.
#include "serve/timeline/viewport.h"

#define MAX_LANES 256
// Importers round both ends of a span, so back-to-back spans may overlap by this much.
#define ROUNDING_NS 1

typedef struct {
    int64_t end_ns[MAX_LANES];
    int count;
} lane_set;

static bool is_free(int64_t lane_end_ns, const sonde_block *block)
{
    return lane_end_ns <= block->start_ns ||
           (lane_end_ns - block->start_ns <= ROUNDING_NS && block->end_ns > lane_end_ns);
}

// Blocks come by start, so for spans that nest the first free lane is the depth. Merged blocks
// hold no lane: they are narrower than a pixel or two, and may straddle the start of a long span.
static int take_lane(lane_set *lanes, const sonde_block *block)
{
    int lane = 0;
    while (lane < lanes->count && lane < MAX_LANES - 1 && !is_free(lanes->end_ns[lane], block))
        lane++;
    if (block->count == 1) {
        lanes->end_ns[lane] = block->end_ns;
        lanes->count = MAX(lanes->count, lane + 1);
    }
    return lane;
}

static int64_t name_index(sonde_viewport *viewport, const char *name)
{
    void *index;
    if (!g_hash_table_lookup_extended(viewport->name_indexes, name, NULL, &index)) {
        index = GUINT_TO_POINTER(viewport->names->len);
        g_hash_table_insert(viewport->name_indexes, (void *)name, index);
        g_ptr_array_add(viewport->names, (void *)name);
    }
    return GPOINTER_TO_UINT(index);
}

// A device's ranges and waits come and go, and would push its kernels from lane to lane if they
// shared them.
static bool is_annotation(const sonde_track *track, const sonde_block *block)
{
    return (track->kinds & SONDE_DEVICE_WORK) && track->device &&
           (SONDE_BIT(block->kind) & SONDE_MERGED_APART);
}

// Gives each block's lane. Annotations go under the rest.
static int *lay_out(const sonde_track *track, const GArray *blocks)
{
    int *lane_of = g_new(int, blocks->len + 1);
    lane_set work = {.count = 0}, annotations = {.count = 0};
    for (guint i = 0; i < blocks->len; i++) {
        const sonde_block *block = &g_array_index(blocks, sonde_block, i);
        lane_of[i] = take_lane(is_annotation(track, block) ? &annotations : &work, block);
    }
    for (guint i = 0; i < blocks->len; i++) {
        if (is_annotation(track, &g_array_index(blocks, sonde_block, i)))
            lane_of[i] = MIN(lane_of[i] + MAX(work.count, 1), MAX_LANES - 1);
    }
    return lane_of;
}

void sonde_viewport_spans(sonde_viewport *viewport, sonde_track_id track)
{
    sonde_report *report = viewport->document->report;
    g_autoptr(GArray) blocks = sonde_viewport_blocks(viewport, track, viewport->resolution_ns);
    g_autofree int *lane_of = lay_out(sonde_report_track(report, track), blocks);
    // Device work does not nest. Where it overlaps, that shows once the events are told apart.
    bool nests = !sonde_report_track(report, track)->device;
    g_string_append(viewport->text, "\"blocks\":[");
    for (guint i = 0; i < blocks->len; i++) {
        const sonde_block *block = &g_array_index(blocks, sonde_block, i);
        int64_t length_ns = block->end_ns - block->start_ns;
        // web/src/timeline/tiles.ts reads these in the same order.
        const int64_t fields[] = {
            block->start_ns - viewport->range.start_ns,
            length_ns,
            lane_of[i],
            nests ? CLAMP(block->depth, 1, MAX_LANES - lane_of[i]) : 1,
            (int64_t)block->count,
            name_index(viewport, block->name),
            block->type,
            block->kind,
            block->flags,
            (int64_t)(100 * (double)block->busy_ns / (double)MAX(length_ns, 1))};
        for (size_t field = 0; field < G_N_ELEMENTS(fields); field++)
            sonde_viewport_put(viewport, fields[field]);
    }
    sonde_viewport_close(viewport, ']');
}
