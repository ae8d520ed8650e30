#include "serve/timeline/viewport.h"

#include "serve/routes.h"

#define MAX_ROWS 1024
#define MAX_ROWS_AHEAD 64 // About a screenful; more would only cost memory.
#define MAX_NAME_BYTES 2048
#define MAX_NUMBER_BYTES 24

void sonde_viewport_put(sonde_viewport *viewport, int64_t value)
{
    // printf, or a call to GLib per number, would take most of the query's time.
    GString *text = viewport->text;
    size_t length = text->len;
    if (text->allocated_len - length <= MAX_NUMBER_BYTES)
        g_string_set_size(text, length + MAX_NUMBER_BYTES);
    char *at = text->str + length;
    if (value < 0)
        *at++ = '-';
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    char *end = at + 1;
    for (uint64_t rest = magnitude; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > at; magnitude /= 10)
        *--digit = (char)('0' + magnitude % 10);
    end[0] = ',';
    end[1] = '\0';
    text->len = end + 1 - text->str;
}

void sonde_viewport_close(sonde_viewport *viewport, char bracket)
{
    GString *text = viewport->text;
    if (text->str[text->len - 1] == ',')
        g_string_truncate(text, text->len - 1);
    g_string_append_c(text, bracket);
}

GArray *sonde_viewport_blocks(const sonde_viewport *viewport, sonde_track_id track,
                              int64_t resolution_ns)
{
    GArray *made = g_hash_table_lookup(viewport->summaries, GUINT_TO_POINTER(track));
    if (made && resolution_ns == viewport->resolution_ns)
        return g_array_ref(made);
    return sonde_report_summarise(viewport->document->report, track, viewport->range,
                                  resolution_ns);
}

typedef struct {
    sonde_track_id track;
    GArray *blocks;
} row_ahead;

static void summarise_row(void *data, void *context)
{
    const sonde_viewport *viewport = context;
    row_ahead *row = data;
    row->blocks = sonde_viewport_blocks(viewport, row->track, viewport->resolution_ns);
}

// Decoding is most of a first look at a range, so the rows share the cores.
static void summarise_ahead(sonde_viewport *viewport, const GArray *tracks)
{
    row_ahead rows[MAX_ROWS_AHEAD];
    guint count = MIN(tracks->len, MAX_ROWS_AHEAD);
    GThreadPool *pool =
        g_thread_pool_new(summarise_row, viewport, (int)g_get_num_processors(), FALSE, NULL);
    for (guint i = 0; i < count; i++) {
        rows[i].track = g_array_index(tracks, sonde_track_id, i);
        g_thread_pool_push(pool, &rows[i], NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    for (guint i = 0; i < count; i++)
        g_hash_table_insert(viewport->summaries, GUINT_TO_POINTER(rows[i].track), rows[i].blocks);
}

static void put_track(sonde_viewport *viewport, sonde_track_id id)
{
    if (sonde_report_track(viewport->document->report, id)->info.role == SONDE_TRACK_COUNTER)
        sonde_viewport_counter(viewport, id);
    else
        sonde_viewport_spans(viewport, id);
}

static void put_rows(sonde_viewport *viewport, const char *member, const GArray *tracks,
                     void (*put)(sonde_viewport *viewport, sonde_track_id id))
{
    g_string_append_printf(viewport->text, "\"%s\":[", member);
    for (guint i = 0; i < tracks->len; i++) {
        sonde_track_id id = g_array_index(tracks, sonde_track_id, i);
        g_string_append_printf(viewport->text, "{\"track\":%u,", id);
        put(viewport, id);
        g_string_append(viewport->text, "},");
    }
    sonde_viewport_close(viewport, ']');
    g_string_append_c(viewport->text, ',');
}

static void put_names(sonde_viewport *viewport)
{
    g_autoptr(json_t) names = json_array();
    for (guint i = 0; i < viewport->names->len; i++) {
        const char *name = viewport->names->pdata[i];
        g_autofree char *start = g_utf8_make_valid(name, (gssize)strnlen(name, MAX_NAME_BYTES));
        json_array_append_new(names, json_string(start));
    }
    g_autofree char *text = json_dumps(names, JSON_COMPACT);
    g_string_append(viewport->text, "\"names\":");
    g_string_append(viewport->text, text);
}

bool sonde_get_viewport(sonde_call *call, GError **error)
{
    sonde_viewport viewport = {.document = call->document, .slots = SONDE_DEFAULT_SLOTS};
    g_autoptr(GArray) tracks = sonde_call_tracks(call, "tracks", error);
    g_autoptr(GArray) trees = tracks ? sonde_call_tracks(call, "trees", error) : NULL;
    if (!trees || !sonde_call_range(call, &viewport.range, error) ||
        !sonde_call_int(call, "slots", 1, SONDE_MAX_SLOTS, &viewport.slots, error))
        return false;
    if (tracks->len + trees->len > MAX_ROWS)
        return sonde_fail(error, SONDE_ERROR_USAGE, "a viewport has at most %d rows", MAX_ROWS);

    g_autoptr(GHashTable) name_indexes = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) summaries =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    viewport.summaries = summaries;
    viewport.resolution_ns =
        MAX((viewport.range.end_ns - viewport.range.start_ns) / viewport.slots, 1);
    viewport.name_indexes = name_indexes;
    viewport.names = names;
    viewport.text = g_string_new("{");
    summarise_ahead(&viewport, tracks);
    put_rows(&viewport, "tracks", tracks, put_track);
    put_rows(&viewport, "trees", trees, sonde_viewport_activity);
    put_names(&viewport);
    return sonde_reply_json_text(call, g_string_append_c(viewport.text, '}'));
}
