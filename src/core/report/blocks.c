#include "core/report/blocks.h"

#include "core/report/dictionary.h"

void sonde_merger_init(sonde_merger *merger, int shift)
{
    merger->blocks = g_array_new(FALSE, FALSE, sizeof(sonde_block));
    merger->shift = shift;
    merger->usual.slot = merger->apart.slot = INT64_MIN;
    merger->usual.depth = merger->apart.depth = 0;
}

// How many of the open block's events enclose `start_ns`.
static int depth_at(sonde_open_block *open, int64_t start_ns)
{
    while (open->depth > 0 && open->ends[open->depth - 1] <= start_ns)
        open->depth--;
    return open->depth;
}

static void merge_into(sonde_block *open, const sonde_block *block, int enclosing)
{
    int64_t uncovered_ns = block->end_ns - MAX(block->start_ns, open->end_ns);
    // Merged blocks that overlap come from different chunks, and may fill each other's gaps.
    int64_t added_ns = block->count > 1 ? block->busy_ns : MAX(uncovered_ns, 0);
    open->end_ns = MAX(open->end_ns, block->end_ns);
    open->busy_ns += MIN(added_ns, open->end_ns - open->start_ns - open->busy_ns);
    open->count += block->count;
    open->depth = MAX(open->depth, MIN(enclosing + block->depth, SONDE_MERGER_DEPTH));
    if (block->type == SONDE_COUNTER) {
        open->low = MIN(open->low, block->low);
        open->high = MAX(open->high, block->high);
        open->last = block->last;
    }
    if (block->longest_ns > open->longest_ns) {
        open->longest_ns = block->longest_ns;
        open->name = block->name;
        open->flags = block->flags;
        open->type = block->type;
        open->kind = block->kind;
    }
}

void sonde_merger_add(sonde_merger *merger, const sonde_block *block)
{
    if (block->longest_ns >> merger->shift != 0) {
        g_array_append_val(merger->blocks, *block);
        return;
    }
    int64_t slot = block->start_ns >> merger->shift;
    sonde_open_block *open =
        SONDE_BIT(block->kind) & SONDE_MERGED_APART ? &merger->apart : &merger->usual;
    if (slot == open->slot) {
        merge_into(&g_array_index(merger->blocks, sonde_block, open->index), block,
                   depth_at(open, block->start_ns));
    } else {
        open->slot = slot;
        open->index = merger->blocks->len;
        open->depth = 0;
        g_array_append_val(merger->blocks, *block);
    }
    if (block->count == 1 && open->depth < SONDE_MERGER_DEPTH)
        open->ends[open->depth++] = block->end_ns;
}

sonde_block sonde_block_of(const sonde_event *event, double value)
{
    return (sonde_block){
        .start_ns = event->start_ns,
        .end_ns = sonde_event_end(event),
        .count = 1,
        .busy_ns = event->duration_ns,
        .longest_ns = event->duration_ns,
        .name = event->name.data,
        .low = value,
        .high = value,
        .last = value,
        .flags = event->flags,
        .depth = 1,
        .type = event->type,
        .kind = event->kind,
    };
}

int sonde_summary_shift(const sonde_chunk_head *head)
{
    uint64_t slot_ns = (uint64_t)(head->end_ns - head->start_ns) / SONDE_SUMMARY_SLOTS;
    return slot_ns ? 64 - __builtin_clzll(slot_ns) : 0;
}

static void put_block(sonde_bytes *out, const sonde_block *block, int64_t previous_ns,
                      uint32_t name)
{
    const uint64_t fields[] = {block->start_ns - previous_ns,
                               block->end_ns - block->start_ns,
                               name,
                               block->type,
                               block->kind,
                               block->flags,
                               block->count};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        sonde_put_varint(out, fields[i]);
    if (block->count > 1) {
        sonde_put_varint(out, block->busy_ns);
        sonde_put_varint(out, block->longest_ns);
        sonde_put_varint(out, block->depth);
    }
    if (block->type == SONDE_COUNTER)
        sonde_put_bytes(out, (double[]){block->low, block->high, block->last}, 3 * sizeof(double));
}

void sonde_put_summary(sonde_bytes *out, const GArray *blocks, const sonde_chunk_head *head)
{
    g_auto(sonde_dictionary) names = {0};
    g_auto(sonde_bytes) rows = {0};
    int64_t previous_ns = head->start_ns;
    sonde_put_varint(&rows, blocks->len);
    for (guint i = 0; i < blocks->len; i++) {
        const sonde_block *block = &g_array_index(blocks, sonde_block, i);
        put_block(&rows, block, previous_ns,
                  sonde_dictionary_add(&names, sonde_text_of(block->name)));
        previous_ns = block->start_ns;
    }
    g_auto(sonde_bytes) raw = {0};
    sonde_dictionary_put(&names, &raw);
    sonde_put_bytes(&raw, rows.data, rows.size);
    sonde_put_section(out, raw.data, raw.size, SONDE_REPETITIVE);
}

static sonde_block get_block(sonde_scanner *in, sonde_range within, const sonde_text *names,
                             uint32_t name_count)
{
    sonde_block block = {.depth = 1};
    uint64_t room_ns = within.end_ns - within.start_ns;
    uint64_t gap_ns = sonde_get_below(in, room_ns + 1);
    uint64_t length_ns = sonde_get_below(in, room_ns - gap_ns + 1);
    block.start_ns = within.start_ns + (int64_t)gap_ns;
    block.end_ns = block.start_ns + (int64_t)length_ns;
    block.busy_ns = block.longest_ns = (int64_t)length_ns;
    block.name = names[sonde_get_below(in, name_count)].data;
    uint64_t type = sonde_get_varint(in), kind = sonde_get_varint(in);
    block.type = sonde_known(type, SONDE_TYPE_COUNT);
    block.kind = sonde_known(kind, SONDE_KIND_COUNT);
    block.flags = sonde_get_varint(in) % SONDE_BIT(SONDE_FLAG_COUNT);
    block.count = sonde_get_varint(in);
    if (block.count > 1) {
        block.busy_ns = (int64_t)sonde_get_below(in, length_ns + 1);
        block.longest_ns = (int64_t)sonde_get_below(in, length_ns + 1);
        block.depth = sonde_get_below(in, SONDE_MERGER_DEPTH + 1);
    }
    if (type == SONDE_COUNTER) {
        sonde_get_bytes(in, &block.low, sizeof(double));
        sonde_get_bytes(in, &block.high, sizeof(double));
        sonde_get_bytes(in, &block.last, sizeof(double));
    }
    return block;
}

GArray *sonde_summary_load(int fd, const sonde_node *node, sonde_names *names)
{
    g_auto(sonde_bytes) payload = {0};
    g_auto(sonde_bytes) raw = {0};
    sonde_record_type type;
    if (!sonde_record_read(fd, node->summary_offset, &type, &payload) ||
        type != SONDE_RECORD_SUMMARY)
        return NULL;
    sonde_scanner in = sonde_scan(&payload);
    if (!sonde_get_section(&in, &raw))
        return NULL;

    in = sonde_scan(&raw);
    uint32_t name_count;
    g_autofree sonde_text *texts = sonde_get_texts(&in, &name_count);
    sonde_names_adopt(names, texts, NULL, name_count);
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(sonde_block));
    sonde_range within = {node->head.start_ns, node->head.end_ns};
    for (uint64_t left = sonde_get_varint(&in); left > 0 && !in.bad; left--) {
        sonde_block block = get_block(&in, within, texts, name_count);
        g_array_append_val(blocks, block);
        within.start_ns = block.start_ns;
    }
    return in.bad ? NULL : g_steal_pointer(&blocks);
}
