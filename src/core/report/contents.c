#include "core/report/contents.h"

#include "core/base/files.h"
#include "core/report/blocks.h"
#include "core/report/pyramid.h"
#include "core/report/track_table.h"

enum {
    SEARCH_WINDOW = 64 << 10,
    DEEPEST_PYRAMID = 32
};

static json_t *get_json(const sonde_bytes *payload)
{
    g_auto(sonde_bytes) raw = {0};
    sonde_scanner in = sonde_scan(payload);
    return sonde_get_section(&in, &raw)
               ? json_loadb((char *)raw.data, raw.size, JSON_ALLOW_NUL, NULL)
               : NULL;
}

static bool take_meta(sonde_contents *contents, const sonde_bytes *payload)
{
    g_autoptr(json_t) both = get_json(payload);
    return json_object_update(contents->meta, json_object_get(both, "meta")) == 0 &&
           json_object_update(contents->problems, json_object_get(both, "problems")) == 0;
}

static bool take_tracks(sonde_contents *contents, const sonde_bytes *payload)
{
    g_autoptr(json_t) batch = get_json(payload);
    size_t index;
    json_t *described;
    json_array_foreach (batch, index, described) {
        if (!sonde_tracks_take_json(contents->tracks, described))
            return false;
    }
    return json_is_array(batch);
}

static bool is_sound_head(const sonde_chunk_head *head)
{
    return head->track > 0 && head->track <= SONDE_MAX_TRACKS &&
           head->count <= SONDE_CHUNK_EVENTS && head->start_ns >= -SONDE_MAX_TIME_NS &&
           head->start_ns <= head->end_ns && head->end_ns <= SONDE_MAX_TIME_NS;
}

static bool take_chunk(sonde_contents *contents, const sonde_bytes *payload, uint64_t offset)
{
    sonde_node node = {.events_offset = offset};
    sonde_scanner in = sonde_scan(payload);
    sonde_get_bytes(&in, &node.head, sizeof node.head);
    if (!is_sound_head(&node.head) || node.head.count == 0)
        return false;
    node.shift = sonde_summary_shift(&node.head);
    g_array_append_val(contents->nodes, node);
    return true;
}

static bool take_index(sonde_contents *contents, const sonde_bytes *payload)
{
    g_auto(sonde_bytes) raw = {0};
    sonde_scanner in = sonde_scan(payload);
    if (!sonde_get_section(&in, &raw) || raw.size % sizeof(sonde_node) != 0)
        return false;
    g_array_append_vals(contents->nodes, raw.data, raw.size / sizeof(sonde_node));
    return true;
}

// Chunks come first and in order, and the rest is a forest of bounded depth over them.
static bool is_sound_index(const GArray *index)
{
    const sonde_node *nodes = (sonde_node *)index->data;
    g_autofree uint8_t *height = g_malloc0(index->len);
    g_autofree bool *has_parent = g_new0(bool, index->len);
    for (guint i = 0; i < index->len; i++) {
        const sonde_node *node = &nodes[i];
        bool is_chunk = node->head.count > 0;
        if (!is_sound_head(&node->head) || is_chunk == (node->child_count > 0) ||
            node->shift >= 63 || (uint64_t)node->first_child + node->child_count > i)
            return false;
        if (is_chunk && i > 0 && (!node[-1].head.count || sonde_node_compare(node - 1, node) > 0))
            return false;
        for (guint child = node->first_child; child < node->first_child + node->child_count;
             child++) {
            if (has_parent[child] || nodes[child].head.track != node->head.track ||
                height[child] == DEEPEST_PYRAMID)
                return false;
            has_parent[child] = true;
            height[i] = MAX(height[i], height[child] + 1);
        }
    }
    return true;
}

// The offset of the next possible record after `offset`, or the file's size.
static uint64_t find_mark(int fd, uint64_t offset, uint64_t file_size)
{
    g_autofree char *window = g_malloc(SEARCH_WINDOW);
    sonde_record_head head;
    for (offset++; offset + sizeof head <= file_size;) {
        size_t size = MIN(SEARCH_WINDOW, file_size - offset);
        if (!sonde_read_at(fd, window, size, offset))
            break;
        for (size_t at = 0; at + sizeof head <= size; at++) {
            if (window[at] != SONDE_RECORD_MARK[0])
                continue;
            memcpy(&head, window + at, sizeof head);
            if (sonde_record_head_is_sound(&head))
                return offset + at;
        }
        offset += size - sizeof head + 1;
    }
    return file_size;
}

static void take_records(sonde_contents *contents, int fd, uint64_t offset, uint64_t file_size,
                         bool uses_index)
{
    g_auto(sonde_bytes) payload = {0};
    bool follows_chunk = false;
    while (offset < file_size) {
        sonde_record_type type;
        if (!sonde_record_read(fd, offset, &type, &payload)) {
            offset = find_mark(fd, offset, file_size);
            // With nothing after it, the record was only cut short.
            contents->has_damage |= offset < file_size;
            follows_chunk = false;
            continue;
        }
        bool is_whole = true;
        GArray *nodes = contents->nodes;
        if (type == SONDE_RECORD_META)
            is_whole = take_meta(contents, &payload);
        else if (type == SONDE_RECORD_TRACKS)
            is_whole = take_tracks(contents, &payload);
        else if (type == SONDE_RECORD_INDEX && uses_index)
            is_whole = take_index(contents, &payload);
        else if (type == SONDE_RECORD_EVENTS && !uses_index)
            is_whole = take_chunk(contents, &payload, offset);
        else if (type == SONDE_RECORD_SUMMARY && follows_chunk && !uses_index)
            g_array_index(nodes, sonde_node, nodes->len - 1).summary_offset = offset;
        contents->has_end |= type == SONDE_RECORD_END;
        contents->has_damage |= !is_whole;
        // The pyramid's own summaries may follow a small chunk, which has none.
        follows_chunk = type == SONDE_RECORD_EVENTS && is_whole && !uses_index &&
                        sonde_has_summary(&g_array_index(nodes, sonde_node, nodes->len - 1).head);
        offset += sizeof(sonde_record_head) + payload.size;
    }
}

static void start_empty(sonde_contents *contents)
{
    *contents = (sonde_contents){sonde_tracks_new(), g_array_new(FALSE, FALSE, sizeof(sonde_node)),
                                 json_object(), json_object()};
}

static bool take_tail(sonde_contents *contents, int fd, uint64_t file_size)
{
    g_auto(sonde_bytes) payload = {0};
    sonde_record_type type;
    sonde_file_end end;
    size_t end_size = sizeof(sonde_record_head) + sizeof end;
    if (file_size < end_size || !sonde_record_read(fd, file_size - end_size, &type, &payload) ||
        type != SONDE_RECORD_END || payload.size != sizeof end)
        return false;
    memcpy(&end, payload.data, sizeof end);
    take_records(contents, fd, end.tail_offset, file_size, true);
    return contents->has_end && !contents->has_damage && is_sound_index(contents->nodes);
}

void sonde_contents_load(sonde_contents *contents, int fd, uint64_t file_size)
{
    start_empty(contents);
    if (take_tail(contents, fd, file_size))
        return;
    sonde_contents_clear(contents);
    start_empty(contents);
    take_records(contents, fd, sizeof(sonde_file_head), file_size, false);
    g_array_sort(contents->nodes, sonde_node_compare);
}

void sonde_contents_clear(sonde_contents *contents)
{
    g_array_unref(contents->tracks);
    g_array_unref(contents->nodes);
    json_decref(contents->meta);
    json_decref(contents->problems);
}
