#include "serve/timeline/viewport.h"

#include "serve/routes.h"

#define MAX_ROWS 1024
#define MAX_NAME_BYTES 2048

void sonde_viewport_put(sonde_viewport *viewport, int64_t value)
{
    // printf would take most of the query's time.
    char digits[24];
    char *at = digits + sizeof digits;
    *--at = ',';
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--at = '-';
    g_string_append_len(viewport->text, at, digits + sizeof digits - at);
}

void sonde_viewport_close(sonde_viewport *viewport, char bracket)
{
    GString *text = viewport->text;
    if (text->str[text->len - 1] == ',')
        g_string_truncate(text, text->len - 1);
    g_string_append_c(text, bracket);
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
    viewport.resolution_ns =
        MAX((viewport.range.end_ns - viewport.range.start_ns) / viewport.slots, 1);
    viewport.name_indexes = name_indexes;
    viewport.names = names;
    viewport.text = g_string_new("{");
    put_rows(&viewport, "tracks", tracks, put_track);
    put_rows(&viewport, "trees", trees, sonde_viewport_activity);
    put_names(&viewport);
    return sonde_reply_json_text(call, g_string_append_c(viewport.text, '}'));
}
