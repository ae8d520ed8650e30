#include "serve/timeline/event_list.h"

#include <unistd.h>

#include "core/base/files.h"
#include "core/base/sorter.h"
#include "serve/timeline/event.h"
#include "serve/timeline/event_filter.h"

#define KEPT_LISTS 4
#define WRITE_BATCH 4096

typedef enum {
    BY_START,
    BY_DURATION,
    BY_TRACK,
    BY_NAME,
    BY_KIND,
    BY_CATEGORY,
    COLUMN_COUNT
} sort_column;

static const char *const column_names[COLUMN_COUNT] = {"start", "duration", "track",
                                                       "name",  "kind",     "category"};

typedef struct {
    sonde_call *call;
    sonde_selection selection;
    sonde_event_filter *filter;
    sort_column column;
    GHashTable *ranks; // From the address of a text to its place in the alphabet.
    sonde_sorter *sorter;
    sonde_event_list *list;
    sonde_listed batch[WRITE_BATCH];
    size_t batched;
} builder;

typedef struct {
    int64_t key, start_ns;
    uint64_t id;
} sorted_event;

typedef bool visitor(builder *self, const sonde_event *event, GError **error);

static bool visit(builder *self, visitor *take, GError **error)
{
    g_autoptr(sonde_cursor) cursor = sonde_cursor_new(self->call->report, &self->selection);
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        if (sonde_call_abandoned(self->call, error) ||
            (sonde_event_filter_keeps(self->filter, event) && !take(self, event, error)))
            return false;
    }
    return true;
}

static bool flush(builder *self, GError **error)
{
    size_t size = self->batched * sizeof *self->batch;
    self->list->count += (int64_t)self->batched;
    self->batched = 0;
    return sonde_write_all(self->list->fd, self->batch, size) ||
           sonde_fail_errno(error, "cannot write the event list to $TMPDIR");
}

static bool append(builder *self, uint64_t id, int64_t start_ns, GError **error)
{
    self->batch[self->batched++] = (sonde_listed){id, start_ns};
    return self->batched < WRITE_BATCH || flush(self, error);
}

static bool append_event(builder *self, const sonde_event *event, GError **error)
{
    return append(self, event->id, event->start_ns, error);
}

static const char *text_of(sort_column column, const sonde_event *event)
{
    if (column == BY_KIND)
        return sonde_kind_names[event->kind];
    return column == BY_NAME ? event->name.data : event->category.data;
}

static bool note_text(builder *self, const sonde_event *event, GError **error)
{
    g_hash_table_add(self->ranks, (void *)text_of(self->column, event));
    return true;
}

static int alphabetically(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return g_ascii_strcasecmp(a, b) ?: strcmp(a, b);
}

static bool rank_texts(builder *self, GError **error)
{
    if (!visit(self, note_text, error))
        return false;
    guint count, rank = 0;
    g_autofree void **texts = g_hash_table_get_keys_as_array(self->ranks, &count);
    qsort(texts, count, sizeof *texts, alphabetically);
    for (guint i = 0; i < count; i++) {
        rank += i > 0 && alphabetically(&texts[i - 1], &texts[i]) != 0;
        g_hash_table_insert(self->ranks, texts[i], GUINT_TO_POINTER(rank));
    }
    return true;
}

static bool add_to_sorter(builder *self, const sonde_event *event, GError **error)
{
    sorted_event record = {event->duration_ns, event->start_ns, event->id};
    if (self->column == BY_TRACK)
        record.key = event->track;
    else if (self->column >= BY_NAME)
        record.key =
            GPOINTER_TO_UINT(g_hash_table_lookup(self->ranks, text_of(self->column, event)));
    sonde_sorter_add(self->sorter, &record);
    return true;
}

static bool append_sorted(builder *self, GError **error)
{
    g_autoptr(GHashTable) ranks = self->ranks = g_hash_table_new(NULL, NULL);
    g_autoptr(sonde_sorter) sorter = self->sorter =
        sonde_sorter_new(sizeof(sorted_event), 2, SONDE_SORTER_BUDGET);
    if ((self->column >= BY_NAME && !rank_texts(self, error)) ||
        !visit(self, add_to_sorter, error) || !sonde_sorter_rewind(sorter, error))
        return false;
    for (const sorted_event *record; (record = sonde_sorter_next(sorter));) {
        if (sonde_call_abandoned(self->call, error) ||
            !append(self, record->id, record->start_ns, error))
            return false;
    }
    return true;
}

static bool read_column(const sonde_call *call, sort_column *column, GError **error)
{
    const char *name = sonde_call_text(call, "sort") ?: column_names[BY_START];
    for (*column = 0; *column < COLUMN_COUNT; (*column)++) {
        if (g_str_equal(name, column_names[*column]))
            return true;
    }
    return sonde_fail(error, SONDE_ERROR_USAGE, "events have no column '%s' to sort by", name);
}

static bool build(sonde_call *call, sonde_event_list *list, GError **error)
{
    g_autofree builder *self = g_new0(builder, 1);
    sonde_range range;
    g_autoptr(GArray) tracks = sonde_call_scope(call, error);
    g_autoptr(sonde_event_filter) filter = tracks ? sonde_event_filter_new(call, error) : NULL;
    if (!filter || !sonde_call_range(call, &range, error) ||
        !read_column(call, &self->column, error) || (list->fd = sonde_open_scratch(error)) < 0)
        return false;
    list->is_by_start = self->column == BY_START;
    self->call = call;
    self->filter = filter;
    self->list = list;
    self->selection = (sonde_selection){.types = SONDE_DRAWN_TYPES,
                                        .tracks = (sonde_track_id *)tracks->data,
                                        .track_count = tracks->len,
                                        .range = &range,
                                        .ordered = list->is_by_start};
    return (list->is_by_start ? visit(self, append_event, error) : append_sorted(self, error)) &&
           flush(self, error);
}

static void add_parameters(GString *query, const sonde_call *call, const char *const names[])
{
    for (; *names; names++) {
        const char *value = sonde_call_text(call, *names) ?: "";
        g_string_append_printf(query, "%zu:%s", strlen(value), value);
    }
}

static char *query_of(const sonde_call *call)
{
    GString *query = g_string_new(NULL);
    add_parameters(query, call, (const char *[]){"tracks", "trees", "start", "end", "sort", NULL});
    add_parameters(query, call, sonde_event_filter_parameters);
    return g_string_free(query, FALSE);
}

// A new reference to a recent list, which becomes the most recent; or NULL.
static sonde_event_list *recall(sonde_document *document, const char *query)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&document->lists_lock);
    for (guint i = 0; document->lists && i < document->lists->len; i++) {
        sonde_event_list *list = document->lists->pdata[i];
        if (g_str_equal(list->query, query)) {
            g_ptr_array_add(document->lists, g_ptr_array_steal_index(document->lists, i));
            return g_atomic_rc_box_acquire(list);
        }
    }
    return NULL;
}

static void remember(sonde_document *document, sonde_event_list *list)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&document->lists_lock);
    if (!document->lists)
        document->lists = g_ptr_array_new_with_free_func((GDestroyNotify)sonde_event_list_unref);
    if (document->lists->len == KEPT_LISTS)
        g_ptr_array_remove_index(document->lists, 0);
    g_ptr_array_add(document->lists, g_atomic_rc_box_acquire(list));
}

sonde_event_list *sonde_event_list_of(sonde_call *call, GError **error)
{
    g_autofree char *query = query_of(call);
    g_autoptr(sonde_event_list) list = recall(call->document, query);
    if (list)
        return g_steal_pointer(&list);
    list = g_atomic_rc_box_new(sonde_event_list);
    *list = (sonde_event_list){.query = g_steal_pointer(&query), .fd = -1};
    if (!build(call, list, error))
        return NULL;
    remember(call->document, list);
    return g_steal_pointer(&list);
}

static void clear_list(void *memory)
{
    sonde_event_list *list = memory;
    if (list->fd >= 0)
        close(list->fd);
    g_free(list->query);
}

void sonde_event_list_unref(sonde_event_list *list)
{
    g_atomic_rc_box_release_full(list, clear_list);
}

bool sonde_event_list_read(const sonde_event_list *list, int64_t first, int64_t count,
                           sonde_listed *entries, GError **error)
{
    return sonde_read_at(list->fd, entries, count * sizeof *entries, first * sizeof *entries) ||
           sonde_fail_errno(error, "cannot read the event list back");
}
