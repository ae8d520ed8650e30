#include "formats/export/sqlite/tables.h"
#include "formats/outline.h"

struct sonde_own_tables {
    sonde_store *store;
    sonde_inserter *events, *args, *keys;
    GHashTable *key_ids; // By a key and a value type, in one pointer.
    int64_t event_count;
};

static void insert_json(sonde_inserter *table, const json_t *value)
{
    g_autofree char *text = value ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    sonde_insert_text(table, text);
}

static void write_outline(sonde_store *store, sonde_report *report)
{
    sonde_inserter *members =
        sonde_store_add_table(store, "SONDE_OUTLINE", "name TEXT, value TEXT");
    g_autoptr(json_t) outline = sonde_outline_new(report);
    json_object_del(outline, "tracks");
    const char *name;
    json_t *value;
    json_object_foreach (outline, name, value) {
        sonde_insert_text(members, name);
        insert_json(members, value);
    }
    sonde_inserter *tracks =
        sonde_store_add_table(store, "SONDE_TRACKS",
                              "id INTEGER PRIMARY KEY, parent INTEGER, role TEXT, name TEXT, "
                              "number INTEGER, rank INTEGER, properties TEXT");
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++) {
        const sonde_track_info *info = &sonde_report_track(report, id)->info;
        sonde_insert_int(tracks, id);
        sonde_insert_int(tracks, info->parent);
        sonde_insert_text(tracks, sonde_track_role_names[info->role]);
        sonde_insert_text(tracks, info->name);
        sonde_insert_int(tracks, info->number);
        sonde_insert_int(tracks, info->rank);
        insert_json(tracks, info->properties);
    }
}

static void write_enums(sonde_store *store)
{
    static const struct {
        const char *field;
        const char *const *names;
        int count;
        bool are_bits;
    } enums[] = {
        {"type", sonde_type_names, SONDE_TYPE_COUNT},
        {"kind", sonde_kind_names, SONDE_KIND_COUNT},
        {"api", sonde_api_names, SONDE_API_COUNT},
        {"action", sonde_action_names, SONDE_ACTION_COUNT},
        {"flags", sonde_flag_names, SONDE_FLAG_COUNT, true},
    };
    sonde_inserter *table =
        sonde_store_add_table(store, "SONDE_ENUMS", "field TEXT, id INTEGER, name TEXT");
    for (size_t i = 0; i < G_N_ELEMENTS(enums); i++) {
        for (int value = 0; value < enums[i].count; value++) {
            sonde_insert_text(table, enums[i].field);
            sonde_insert_int(table, enums[i].are_bits ? 1 << value : value);
            sonde_insert_text(table, enums[i].names[value]);
        }
    }
}

sonde_own_tables *sonde_own_tables_new(sonde_store *store, sonde_report *report)
{
    write_outline(store, report);
    write_enums(store);
    sonde_own_tables *tables = g_new0(sonde_own_tables, 1);
    tables->store = store;
    tables->key_ids = g_hash_table_new(NULL, NULL);
    tables->events = sonde_store_add_table(
        store, "SONDE_EVENTS",
        "id INTEGER PRIMARY KEY, start INTEGER, \"end\" INTEGER, nameId INTEGER, categoryId "
        "INTEGER, "
        "trackId INTEGER, type INTEGER, kind INTEGER, api INTEGER, action INTEGER, flags INTEGER");
    tables->args =
        sonde_store_add_table(store, "SONDE_ARGS", "eventId INTEGER, keyId INTEGER, value");
    tables->keys = sonde_store_add_table(
        store, "SONDE_KEYS", "id INTEGER PRIMARY KEY, name TEXT, meaning TEXT, code INTEGER");
    return tables;
}

void sonde_own_tables_free(sonde_own_tables *tables)
{
    if (tables)
        g_hash_table_unref(tables->key_ids);
    g_free(tables);
}

static int64_t key_id(sonde_own_tables *tables, const sonde_arg *arg)
{
    gpointer key = GSIZE_TO_POINTER((gsize)arg->key * SONDE_VALUE_COUNT + arg->type);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(tables->key_ids, key));
    if (id)
        return id;
    id = g_hash_table_size(tables->key_ids) + 1;
    g_hash_table_insert(tables->key_ids, key, GUINT_TO_POINTER(id));
    sonde_meaning meaning = sonde_key_meaning(arg->key);
    sonde_insert_int(tables->keys, id);
    sonde_insert_text(tables->keys, sonde_key_name(arg->key));
    sonde_insert_text(tables->keys, meaning ? sonde_meaning_names[meaning] : NULL);
    sonde_insert_int(tables->keys, sonde_arg_code(arg));
    return id;
}

void sonde_own_tables_add(sonde_own_tables *tables, const sonde_event *event)
{
    const int64_t cells[] = {++tables->event_count,
                             event->start_ns,
                             sonde_event_end(event),
                             sonde_store_string(tables->store, event->name.data),
                             sonde_store_string(tables->store, event->category.data),
                             event->track,
                             event->type,
                             event->kind,
                             event->api,
                             event->action,
                             event->flags};
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        sonde_insert_int(tables->events, cells[i]);
    for (uint32_t i = 0; i < event->arg_count; i++) {
        sonde_insert_int(tables->args, tables->event_count);
        sonde_insert_int(tables->args, key_id(tables, &event->args[i]));
        sonde_insert_value(tables->args, &event->args[i]);
    }
}
