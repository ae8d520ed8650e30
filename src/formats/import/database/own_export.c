// What `sonde export -t sqlite` wrote. The SONDE_* tables hold everything; the others repeat them.
#include <math.h>

#include "formats/import/database/rows.h"
#include "formats/outline.h"

enum {
    ID = SONDE_FIELD_OWN,
    NAME,
    CATEGORY,
    VALUE,
    KEY,
    FIRST_TAG,
};

static const sonde_column_rule columns[] = {
    {"id", ID},
    {"eventId", ID},
    {"start", SONDE_FIELD_START},
    {"end", SONDE_FIELD_END},
    {"name", NAME},
    {"nameId", NAME, SONDE_USE_STRING},
    {"categoryId", CATEGORY, SONDE_USE_STRING},
    {"value", VALUE},
    {"code", VALUE},
    {"properties", VALUE, SONDE_USE_CONSUMED},
    {"keyId", KEY},
    {"trackId", FIRST_TAG + SONDE_TAG_TRACK},
    {"type", FIRST_TAG + SONDE_TAG_TYPE},
    {"kind", FIRST_TAG + SONDE_TAG_KIND},
    {"api", FIRST_TAG + SONDE_TAG_API},
    {"action", FIRST_TAG + SONDE_TAG_ACTION},
    {"flags", FIRST_TAG + SONDE_TAG_FLAGS},
    {0},
};

// The arguments of all events, in the order of their events.
typedef struct {
    sonde_rows *rows;
    bool has_row;
    GArray *keys;        // Of sonde_arg without a value, by id.
    GStringChunk *texts; // Those of one event, which outlive their rows.
} arg_stream;

static json_t *parse(sonde_text text)
{
    return json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static bool is_json(sonde_text text)
{
    int flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;
    g_autoptr(json_t) value = json_loadb(text.data, text.length, flags, NULL);
    return value;
}

static GArray *restore_outline(sonde_database *database)
{
    g_autoptr(json_t) outline = json_object();
    g_autoptr(sonde_rows) members =
        sonde_rows_open(database, columns, NULL, "SELECT * FROM SONDE_OUTLINE");
    while (sonde_rows_next(members))
        json_object_set_new(outline, sonde_rows_text(members, NAME).data,
                            parse(sonde_rows_text(members, VALUE)));
    json_t *tracks = json_array();
    json_object_set_new(outline, "tracks", tracks);
    g_autoptr(sonde_rows) rows =
        sonde_rows_open(database, columns, NULL, "SELECT * FROM SONDE_TRACKS ORDER BY id LIMIT %d",
                        SONDE_MAX_TRACKS);
    while (sonde_rows_next(rows)) {
        json_t *track = sonde_rows_object(rows);
        json_object_set_new(track, "properties", parse(sonde_rows_text(rows, VALUE)));
        json_array_append_new(tracks, track);
    }
    return database->error ? NULL
                           : sonde_outline_restore(outline, database->source, &database->error);
}

static GArray *read_keys(sonde_database *database)
{
    GArray *keys = g_array_new(false, true, sizeof(sonde_arg));
    g_autoptr(sonde_rows) rows =
        sonde_rows_open(database, columns, NULL,
                        "SELECT * FROM SONDE_KEYS WHERE id BETWEEN 1 AND %d", SONDE_MAX_KEYS);
    while (sonde_rows_next(rows)) {
        guint id = CLAMP(sonde_rows_int(rows, ID, 0), 0, SONDE_MAX_KEYS);
        int64_t code = sonde_rows_int(rows, VALUE, 0);
        g_array_set_size(keys, MAX(keys->len, id + 1));
        g_array_index(keys, sonde_arg, id) = (sonde_arg){
            sonde_key_from_code(sonde_rows_text(rows, NAME), code), code & SONDE_CODE_TYPE_MASK};
    }
    return keys;
}

// The stored value decides the type, and the key refines it where they agree.
static sonde_arg read_arg(arg_stream *args, sonde_arg key)
{
    sonde_arg arg = sonde_rows_arg(args->rows, VALUE, key.key);
    if (arg.type == SONDE_VALUE_NULL && key.type == SONDE_VALUE_REAL)
        return sonde_arg_real(key.key, NAN); // SQLite has no NaN.
    if (arg.type == SONDE_VALUE_INT && sonde_value_is_integer(key.type))
        arg.type = key.type;
    if (arg.type != SONDE_VALUE_TEXT)
        return arg;
    if (key.type == SONDE_VALUE_JSON && is_json(arg.text))
        arg.type = SONDE_VALUE_JSON;
    arg.text.data = g_string_chunk_insert_len(args->texts, arg.text.data, arg.text.length);
    return arg;
}

static void add_args(sonde_database *database, arg_stream *args, int64_t event_id)
{
    size_t text_bytes = 0;
    for (int64_t owner; args->has_row && (owner = sonde_rows_int(args->rows, ID, 0)) <= event_id;
         args->has_row = sonde_rows_next(args->rows)) {
        uint64_t id = sonde_rows_int(args->rows, KEY, 0);
        if (owner < event_id || id >= args->keys->len ||
            !g_array_index(args->keys, sonde_arg, id).key ||
            database->args->len == SONDE_MAX_ARGS || text_bytes > SONDE_MAX_TEXT)
            continue;
        sonde_arg arg = read_arg(args, g_array_index(args->keys, sonde_arg, id));
        text_bytes += sonde_value_is_text(arg.type) ? arg.text.length : 0;
        sonde_database_add_arg(database, arg);
    }
}

void sonde_read_own_export(sonde_database *database)
{
    sonde_database_use_strings(database, "StringIds");
    g_autoptr(GArray) tracks = restore_outline(database);
    g_autoptr(GArray) keys = read_keys(database);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(BUFSIZ);
    g_autoptr(sonde_rows) arg_rows =
        sonde_rows_open(database, columns, NULL, "SELECT * FROM SONDE_ARGS ORDER BY rowid");
    arg_stream args = {arg_rows, sonde_rows_next(arg_rows), keys, texts};
    g_autoptr(sonde_rows) rows =
        sonde_rows_open(database, columns, NULL, "SELECT * FROM SONDE_EVENTS ORDER BY id");
    for (sonde_event event; sonde_rows_next_event(rows, &event);) {
        int64_t tags[SONDE_TAG_COUNT];
        for (int i = 0; i < SONDE_TAG_COUNT; i++)
            tags[i] = sonde_rows_int(rows, FIRST_TAG + i, -1);
        if (!sonde_outline_apply(tracks, tags, &event)) {
            sonde_writer_problem(
                database->source->writer, SONDE_PROBLEM_LOST, "damaged_row", 1,
                "rows of SONDE_EVENTS with an unknown track or kind were left out");
            continue;
        }
        event.duration_ns = event.type == SONDE_SPAN ? event.duration_ns : 0;
        event.name = sonde_rows_text(rows, NAME);
        event.category = sonde_rows_text(rows, CATEGORY);
        add_args(database, &args, sonde_rows_int(rows, ID, 0));
        sonde_database_append(database, &event);
        g_string_chunk_clear(texts);
    }
}
