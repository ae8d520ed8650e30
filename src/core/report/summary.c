#include "core/report/summary.h"

#include "core/report/pyramid.h"
#include "core/report/reader_private.h"

typedef struct {
    sonde_report *report;
    sonde_range range;
    int shift;
    GArray *blocks;
} query;

static bool take_stored(const query *wanted, uint32_t number)
{
    g_autoptr(GArray) stored = sonde_report_blocks(wanted->report, number);
    for (guint i = 0; stored && i < stored->len; i++) {
        const sonde_block *block = &g_array_index(stored, sonde_block, i);
        // A merged block may end in an event without duration.
        int64_t end_ns = block->end_ns + (block->count > 1);
        if (sonde_overlaps(wanted->range, block->start_ns, end_ns))
            g_array_append_val(wanted->blocks, *block);
    }
    return stored != NULL;
}

// Takes the coarsest level that is fine enough.
static void descend(const query *wanted, uint32_t number)
{
    const sonde_node *node = sonde_report_node(wanted->report, number);
    if (!sonde_may_overlap(wanted->range, &node->head) ||
        (node->summary_offset && node->shift <= wanted->shift && take_stored(wanted, number)))
        return;
    for (uint32_t i = 0; i < node->child_count; i++)
        descend(wanted, node->first_child + i);
    if (node->child_count == 0) {
        g_autoptr(sonde_chunk) chunk =
            sonde_report_chunk(wanted->report, number, sonde_node_args(node), true);
        if (chunk)
            sonde_chunk_summarise(chunk, wanted->range, wanted->shift, wanted->blocks);
    }
}

GArray *sonde_report_summarise(sonde_report *report, sonde_track_id track_id, sonde_range range,
                               int64_t resolution_ns)
{
    const sonde_track *track = sonde_report_track(report, track_id);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(sonde_block));
    query wanted = {report, sonde_range_in_file(track, range),
                    63 - __builtin_clzll(MAX(resolution_ns, 1)), found};
    for (uint32_t i = report->first_root[track->id]; i < report->first_root[track->id + 1]; i++)
        descend(&wanted, g_array_index(report->roots, uint32_t, i));

    GArray *blocks = sonde_blocks_coarsen(found, wanted.shift);
    for (guint i = 0; i < blocks->len; i++) {
        sonde_block *block = &g_array_index(blocks, sonde_block, i);
        block->start_ns += track->info.clock_offset_ns;
        block->end_ns += track->info.clock_offset_ns;
        block->flags |= track->info.default_flags;
        if (block->kind == SONDE_KIND_OTHER)
            block->kind = track->info.default_kind;
    }
    return blocks;
}
