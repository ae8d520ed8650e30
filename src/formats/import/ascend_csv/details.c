// The arguments wait in a scratch file; memory holds only a small entry per kernel.
#include "formats/import/ascend_csv/details.h"

#include <stdio.h>

#include "core/base/error.h"
#include "core/base/files.h"
#include "formats/import/ascend_csv/kernel_table.h"

// Task ids repeat, so the nearest start decides. A spreadsheet may have rounded it.
#define MAX_START_ERROR_NS SONDE_NS_PER_MS

typedef struct {
    int64_t start_ns;
    uint64_t offset; // Of the arguments, which are followed by their texts.
    int32_t stream, task;
    uint32_t arg_count, size;
} entry;

struct sonde_ascend_details {
    GArray *entries; // By stream, task and start.
    FILE *scratch;
    uint64_t size;
};

sonde_ascend_details *sonde_ascend_details_new(void)
{
    sonde_ascend_details *details = g_new0(sonde_ascend_details, 1);
    details->entries = g_array_new(false, false, sizeof(entry));
    return details;
}

void sonde_ascend_details_free(sonde_ascend_details *details)
{
    if (!details)
        return;
    if (details->scratch)
        fclose(details->scratch);
    g_array_unref(details->entries);
    g_free(details);
}

static void keep_row(sonde_kernel_row *row, void *context)
{
    sonde_ascend_details *details = context;
    const sonde_event *event = &row->event;
    if (event->kind != SONDE_KIND_KERNEL)
        return;
    entry kept = {event->start_ns, details->size, row->stream, row->task, event->arg_count};
    kept.size = event->arg_count * sizeof *event->args;
    if (kept.size)
        fwrite(event->args, kept.size, 1, details->scratch);
    for (uint32_t i = 0; i < event->arg_count; i++) {
        const sonde_arg *arg = &event->args[i];
        if (sonde_value_is_text(arg->type))
            kept.size += fwrite(arg->text.data, 1, arg->text.length, details->scratch);
    }
    details->size += kept.size;
    g_array_append_val(details->entries, kept);
}

static int compare_entries(gconstpointer first, gconstpointer second)
{
    const entry *a = first, *b = second;
    if (a->stream != b->stream)
        return a->stream < b->stream ? -1 : 1;
    if (a->task != b->task)
        return a->task < b->task ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

bool sonde_ascend_details_read(sonde_ascend_details *details, sonde_source *csv, GError **error)
{
    if (!details->scratch) {
        int fd = sonde_open_scratch(error);
        if (fd < 0)
            return false;
        details->scratch = fdopen(fd, "w");
    }
    if (!sonde_kernel_table_read(csv, keep_row, details, error))
        return false;
    if (fflush(details->scratch) != 0 || ferror(details->scratch))
        return sonde_fail_errno(error, "cannot write a scratch file in %s", g_get_tmp_dir());
    g_array_sort(details->entries, compare_entries);
    return true;
}

static uint64_t distance(const entry *candidate, const entry *wanted)
{
    if (candidate->stream != wanted->stream || candidate->task != wanted->task)
        return UINT64_MAX;
    return (uint64_t)MAX(candidate->start_ns, wanted->start_ns) -
           (uint64_t)MIN(candidate->start_ns, wanted->start_ns);
}

static const entry *find_nearest(const GArray *array, const entry *wanted)
{
    const entry *entries = (const entry *)array->data;
    if (array->len == 0)
        return NULL;
    size_t low = 0, high = array->len - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_entries(&entries[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low > 0 && distance(&entries[low - 1], wanted) < distance(&entries[low], wanted))
        low--;
    return distance(&entries[low], wanted) <= MAX_START_ERROR_NS ? &entries[low] : NULL;
}

sonde_arg *sonde_ascend_details_find(const sonde_ascend_details *details, int64_t stream,
                                     int64_t task, int64_t start_ns, uint32_t *count)
{
    *count = 0;
    const entry *found =
        find_nearest(details->entries, &(entry){start_ns, .stream = stream, .task = task});
    if (!found || !found->size)
        return NULL;
    g_autofree sonde_arg *args = g_malloc(found->size);
    if (!sonde_read_at(fileno(details->scratch), args, found->size, found->offset))
        return NULL;
    const char *text = (const char *)(args + found->arg_count);
    for (uint32_t i = 0; i < found->arg_count; i++) {
        if (sonde_value_is_text(args[i].type)) {
            args[i].text.data = text;
            text += args[i].text.length;
        }
    }
    *count = found->arg_count;
    return g_steal_pointer(&args);
}
