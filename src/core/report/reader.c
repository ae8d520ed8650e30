#include "core/report/reader_private.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/report/blocks.h"
#include "core/report/track_table.h"

enum {
    CACHE_BUDGET = 64 << 20,
    // A cache key is a node's number and one of these, or a sonde_args_wanted.
    CACHED_BLOCKS = SONDE_ARGS_ALL + 1,
    CACHED_FORMS,
};

bool sonde_is_report(const void *head, size_t size)
{
    return size >= SONDE_MAGIC_SIZE && memcmp(head, SONDE_MAGIC, SONDE_MAGIC_SIZE) == 0;
}

static int64_t subtract_saturating(int64_t a, int64_t b)
{
    int64_t difference;
    return !__builtin_sub_overflow(a, b, &difference) ? difference : b > 0 ? INT64_MIN : INT64_MAX;
}

sonde_range sonde_range_in_file(const sonde_track *track, sonde_range range)
{
    return (sonde_range){subtract_saturating(range.start_ns, track->info.clock_offset_ns),
                         subtract_saturating(range.end_ns, track->info.clock_offset_ns)};
}

uint32_t sonde_kinds_as_read(const sonde_track *track, uint32_t kinds)
{
    uint32_t known = kinds % SONDE_BIT(SONDE_KIND_COUNT) & ~SONDE_BIT(SONDE_KIND_OTHER);
    return known == kinds ? known : known | SONDE_BIT(track->info.default_kind);
}

static void count_events(sonde_report *report)
{
    GArray *tracks = report->contents.tracks;
    for (uint32_t number = 0; number < report->chunk_count; number++) {
        sonde_chunk_head head = sonde_report_node(report, number)->head;
        sonde_track *track = sonde_tracks_at(tracks, head.track);
        head.start_ns += track->info.clock_offset_ns;
        head.end_ns += track->info.clock_offset_ns;
        head.kinds = sonde_kinds_as_read(track, head.kinds);
        report->first_chunk[head.track + 1]++;
        if (head.start_ns < -SONDE_MAX_TIME_NS || head.end_ns > SONDE_MAX_TIME_NS) {
            report->is_damaged[number] = true;
        } else {
            sonde_track_add_chunk(track, &head);
            sonde_track_add_chunk(&report->whole, &head);
        }
    }
    for (guint id = 0; id < tracks->len; id++)
        report->first_chunk[id + 1] += report->first_chunk[id];
}

static int compare_roots(const void *a, const void *b, void *report)
{
    sonde_track_id left = sonde_report_node(report, *(const uint32_t *)a)->head.track;
    sonde_track_id right = sonde_report_node(report, *(const uint32_t *)b)->head.track;
    return (left > right) - (left < right);
}

static void find_roots(sonde_report *report)
{
    guint count = report->contents.nodes->len;
    g_autofree bool *has_parent = g_new0(bool, count);
    for (guint number = report->chunk_count; number < count; number++) {
        const sonde_node *node = sonde_report_node(report, number);
        memset(has_parent + node->first_child, true, node->child_count);
    }
    for (uint32_t number = 0; number < count; number++) {
        if (!has_parent[number]) {
            g_array_append_val(report->roots, number);
            report->first_root[sonde_report_node(report, number)->head.track + 1]++;
        }
    }
    g_array_sort_with_data(report->roots, compare_roots, report);
    for (guint id = 0; id < report->contents.tracks->len; id++)
        report->first_root[id + 1] += report->first_root[id];
}

static bool check_head(int fd, const char *label, GError **error)
{
    sonde_file_head head;
    if (!sonde_read_at(fd, &head, sizeof head, 0) || !sonde_is_report(&head, sizeof head))
        return sonde_fail(error, SONDE_ERROR_INPUT,
                          "%s is not a Sonde report, or was cut within its first bytes", label);
    return head.version == SONDE_FORMAT_VERSION ||
           sonde_fail(error, SONDE_ERROR_INPUT,
                      "%s has format version %u, and this Sonde reads version %d; it needs a "
                      "later Sonde, or is damaged",
                      label, head.version, SONDE_FORMAT_VERSION);
}

sonde_report *sonde_report_open_fd(int fd, const char *label, GError **error)
{
    if (!check_head(fd, label, error)) {
        close(fd);
        return NULL;
    }
    sonde_report *report = g_new0(sonde_report, 1);
    report->fd = fd;
    report->label = g_strdup(label);
    report->names = sonde_names_new();
    report->cache = sonde_cache_new(CACHE_BUDGET);
    report->roots = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    sonde_contents *contents = &report->contents;
    struct stat status;
    sonde_contents_load(contents, fd, fstat(fd, &status) == 0 ? status.st_size : 0);

    // A track whose description was lost to damage stays blank.
    for (guint number = 0; number < contents->nodes->len; number++) {
        const sonde_chunk_head *head = &sonde_report_node(report, number)->head;
        sonde_tracks_at(contents->tracks, head->track);
        report->chunk_count += head->count > 0;
    }
    sonde_tracks_resolve(contents->tracks);
    report->is_damaged = g_new0(int, report->chunk_count);
    report->first_chunk = g_new0(uint32_t, contents->tracks->len + 1);
    report->first_root = g_new0(uint32_t, contents->tracks->len + 1);
    count_events(report);
    find_roots(report);
    return report;
}

sonde_report *sonde_report_open(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        sonde_fail_errno(error, "cannot open %s", path);
        return NULL;
    }
    return sonde_report_open_fd(fd, path, error);
}

void sonde_report_free(sonde_report *report)
{
    if (!report)
        return;
    close(report->fd);
    g_free(report->label);
    sonde_contents_clear(&report->contents);
    g_free(report->first_chunk);
    g_free(report->first_root);
    g_array_unref(report->roots);
    sonde_cache_free(report->cache);
    sonde_names_free(report->names);
    g_free(report->is_damaged);
    g_free(report);
}

const char *sonde_report_label(const sonde_report *report)
{
    return report->label;
}

json_t *sonde_report_meta(const sonde_report *report)
{
    return report->contents.meta;
}

uint64_t sonde_report_event_count(const sonde_report *report)
{
    return report->whole.event_count;
}

sonde_range sonde_report_extent(const sonde_report *report)
{
    return report->whole.extent;
}

uint32_t sonde_report_kinds(const sonde_report *report)
{
    return report->whole.kinds;
}

uint32_t sonde_report_track_count(const sonde_report *report)
{
    return report->contents.tracks->len - 1;
}

const sonde_track *sonde_report_track(const sonde_report *report, sonde_track_id id)
{
    const GArray *tracks = report->contents.tracks;
    return &g_array_index(tracks, sonde_track, id < tracks->len ? id : 0);
}

const char *sonde_report_name(sonde_report *report, uint32_t name_id)
{
    return sonde_names_get(report->names, name_id);
}

sonde_chunk *sonde_report_chunk(sonde_report *report, uint32_t number, sonde_args_wanted wanted,
                                bool should_cache)
{
    static const sonde_cached_type type = {(sonde_ref_function)sonde_chunk_ref,
                                           (GDestroyNotify)sonde_chunk_unref};
    uint64_t key = (uint64_t)number * CACHED_FORMS + wanted;
    sonde_chunk *chunk = sonde_cache_get(report->cache, key);
    if (chunk || g_atomic_int_get(&report->is_damaged[number]))
        return chunk;
    chunk = sonde_chunk_load(report->fd, sonde_report_node(report, number), wanted, report->names);
    if (!chunk)
        g_atomic_int_set(&report->is_damaged[number], true);
    else if (should_cache)
        sonde_cache_put(report->cache, key, chunk, &type, chunk->footprint);
    return chunk;
}

GArray *sonde_report_blocks(sonde_report *report, uint32_t number)
{
    static const sonde_cached_type type = {(sonde_ref_function)g_array_ref,
                                           (GDestroyNotify)g_array_unref};
    uint64_t key = (uint64_t)number * CACHED_FORMS + CACHED_BLOCKS;
    GArray *blocks = sonde_cache_get(report->cache, key);
    if (blocks)
        return blocks;
    blocks = sonde_summary_load(report->fd, sonde_report_node(report, number), report->names);
    if (blocks)
        sonde_cache_put(report->cache, key, blocks, &type, blocks->len * sizeof(sonde_block));
    return blocks;
}
