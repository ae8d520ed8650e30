#include "core/report/pyramid.h"

#include "core/base/order.h"
#include "core/report/blocks.h"

enum {
    FAN_IN = 8
};

typedef struct {
    GArray *nodes;
    int fd;
    uint64_t (*write)(const sonde_bytes *, void *);
    void *context;
} builder;

int sonde_node_compare(const void *a, const void *b)
{
    const sonde_chunk_head *left = a, *right = b;
    if (left->track != right->track)
        return left->track < right->track ? -1 : 1;
    return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

void sonde_chunk_summarise(const sonde_chunk *chunk, sonde_range range, int shift, GArray *blocks)
{
    g_autofree sonde_arg *args = g_new(sonde_arg, chunk->most_args);
    sonde_merger merger;
    sonde_merger_init(&merger, shift);
    sonde_streak streak = sonde_streak_begin(&merger);
    for (uint32_t row = 0; row < chunk->count && chunk->start_ns[row] < range.end_ns; row++) {
        int64_t start_ns = chunk->start_ns[row], duration_ns = chunk->duration_ns[row];
        if (!sonde_overlaps(range, start_ns, start_ns + duration_ns))
            continue;
        sonde_type type = chunk->shapes[chunk->shape[row]].type;
        bool is_plain = type != SONDE_COUNTER &&
                        !(SONDE_BIT(chunk->shapes[chunk->shape[row]].kind) & SONDE_MERGED_APART);
        if (type == SONDE_FLOW || (is_plain && sonde_streak_take(&streak, start_ns, duration_ns)))
            continue;
        sonde_event event;
        sonde_chunk_event(chunk, row, &event, args);
        double value = type == SONDE_COUNTER ? sonde_event_real(&event, SONDE_ARG_VALUE, 0) : 0;
        sonde_block block = sonde_block_of(&event, value);
        sonde_streak_end(streak, &merger);
        sonde_merger_add(&merger, &block);
        streak = sonde_streak_begin(&merger);
    }
    sonde_streak_end(streak, &merger);
    g_array_append_vals(blocks, merger.blocks->data, merger.blocks->len);
    g_array_unref(merger.blocks);
}

static void negate_ends(GArray *blocks)
{
    for (guint i = 0; i < blocks->len; i++)
        g_array_index(blocks, sonde_block, i).end_ns *= -1;
}

GArray *sonde_blocks_coarsen(GArray *blocks, int shift)
{
    sonde_block *block = (sonde_block *)blocks->data;
    // Start and end are the sort key, and the later end must come first.
    negate_ends(blocks);
    sonde_sort_records(block, blocks->len, sizeof *block, 2);
    negate_ends(blocks);
    sonde_merger merger;
    sonde_merger_init(&merger, shift);
    for (guint i = 0; i < blocks->len; i++)
        sonde_merger_add(&merger, &block[i]);
    return merger.blocks;
}

static bool gather(const builder *state, const sonde_node *node, int shift, sonde_names *names,
                   GArray *blocks)
{
    if (node->summary_offset) {
        g_autoptr(GArray) stored = sonde_summary_load(state->fd, node, names);
        if (stored)
            g_array_append_vals(blocks, stored->data, stored->len);
        return stored != NULL;
    }
    g_autoptr(sonde_chunk) chunk = sonde_chunk_load(state->fd, node, sonde_node_args(node), names);
    if (chunk)
        sonde_chunk_summarise(chunk, SONDE_ALL_TIME, shift, blocks);
    return chunk != NULL;
}

// Leaves the parent without a summary if the file cannot be read back, or if long events overlap
// so much that merging gains nothing. A query then goes on to the children.
static void summarise_children(const builder *state, sonde_node *parent)
{
    g_autoptr(sonde_names) names = sonde_names_new();
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(sonde_block));
    for (guint i = 0; i < parent->child_count; i++) {
        const sonde_node *child = &g_array_index(state->nodes, sonde_node, parent->first_child + i);
        if (!gather(state, child, parent->shift, names, blocks))
            return;
    }
    g_autoptr(GArray) merged = sonde_blocks_coarsen(blocks, parent->shift);
    if (merged->len > 2 * SONDE_CHUNK_EVENTS)
        return;
    g_auto(sonde_bytes) record = {0};
    size_t begun = sonde_record_begin(&record);
    sonde_put_summary(&record, merged, &parent->head);
    sonde_record_end(&record, begun, SONDE_RECORD_SUMMARY);
    parent->summary_offset = state->write(&record, state->context);
}

static void add_parent(const builder *state, guint first, guint count)
{
    const sonde_node *children = &g_array_index(state->nodes, sonde_node, first);
    sonde_node parent = {.head = children[0].head, .first_child = first, .child_count = count};
    parent.head.count = 0;
    for (guint i = 1; i < count; i++) {
        parent.head.end_ns = MAX(parent.head.end_ns, children[i].head.end_ns);
        parent.head.types |= children[i].head.types;
        parent.head.kinds |= children[i].head.kinds;
    }
    parent.shift = sonde_summary_shift(&parent.head);
    summarise_children(state, &parent);
    g_array_append_val(state->nodes, parent);
}

static void build_track(const builder *state, guint first, guint end)
{
    while (end - first > FAN_IN) {
        guint level = state->nodes->len;
        for (; first < end; first += FAN_IN)
            add_parent(state, first, MIN(end - first, FAN_IN));
        first = level;
        end = state->nodes->len;
    }
}

void sonde_pyramid_build(GArray *nodes, int fd, uint64_t (*write)(const sonde_bytes *, void *),
                         void *context)
{
    builder state = {nodes, fd, write, context};
    g_array_sort(nodes, sonde_node_compare);
    for (guint first = 0, end = 0, chunk_count = nodes->len; first < chunk_count; first = end) {
        sonde_track_id track = g_array_index(nodes, sonde_node, first).head.track;
        while (end < chunk_count && g_array_index(nodes, sonde_node, end).head.track == track)
            end++;
        build_track(&state, first, end);
    }
}
