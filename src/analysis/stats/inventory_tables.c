// The inventory, for people.
#include <inttypes.h>

#include "analysis/stats/inventory.h"
#include "analysis/stats/sheet.h"

static void put(sonde_sink *sink, const char *item, const char *value)
{
    if (value && *value)
        sink->row(sink, (sonde_cell[]){SONDE_TEXT(item), SONDE_TEXT(value)});
}

static void put_number(sonde_sink *sink, const char *item, const json_t *number,
                       sonde_short_text (*format)(int64_t))
{
    if (json_is_integer(number))
        put(sink, item, format(json_integer_value(number)).text);
}

// Each distinct word of an array, or member `key` of each of its objects.
static void put_list(sonde_sink *sink, const char *item, const json_t *array, const char *key)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *element = json_array_get(array, i);
        const char *word = json_string_value(key ? json_object_get(element, key) : element);
        if (word && g_hash_table_add(seen, (char *)word))
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", word);
    }
    put(sink, item, list->str);
}

static void put_command(sonde_sink *sink, const json_t *words)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (!word)
            continue;
        bool is_plain = *word && !strpbrk(word, " \t\n'\"\\$`!*?[](){}<>|&;#~");
        g_autofree char *quoted = is_plain ? g_strdup(word) : g_shell_quote(word);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted);
    }
    put(sink, "Command", line->str);
}

static void put_times(sonde_sink *sink, const json_t *inventory, const json_t *origin)
{
    int64_t start_ns = json_integer_value(json_object_get(inventory, "start_ns"));
    int64_t end_ns = json_integer_value(json_object_get(inventory, "end_ns"));
    int64_t unix_ns, length_ns;
    if (json_is_integer(origin) &&
        !__builtin_add_overflow(json_integer_value(origin), start_ns, &unix_ns)) {
        g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(unix_ns / SONDE_NS_PER_S);
        g_autofree char *date = g_date_time_format(moment, "%F %T UTC");
        put(sink, "Date", date);
    }
    if (__builtin_sub_overflow(end_ns, start_ns, &length_ns))
        length_ns = INT64_MAX;
    g_autofree char *span = g_strdup_printf("%s, from %" PRId64 " to %" PRId64 " ns",
                                            sonde_format_time(length_ns).text, start_ns, end_ns);
    put(sink, "Time", span);
}

static void show_facts(const json_t *inventory, sonde_sink *sink)
{
    static const sonde_column columns[] = {{"Item", SONDE_COLUMN_TEXT},
                                           {"Value", SONDE_COLUMN_TEXT}};
    static const sonde_table_head head = {"info", "Report", columns, G_N_ELEMENTS(columns)};
    const json_t *meta = json_object_get(inventory, "metadata");
    sink->begin(sink, &head);
    put(sink, "File", json_string_value(json_object_get(inventory, "file")));
    put_list(sink, "Format", json_object_get(meta, SONDE_META_SOURCES), "format");
    put_command(sink, json_object_get(meta, SONDE_META_COMMAND));
    put_list(sink, "Traced", json_object_get(meta, SONDE_META_TRACED), NULL);
    put_number(sink, "Exit status", json_object_get(meta, SONDE_META_EXIT_STATUS),
               sonde_format_count);
    put_number(sink, "Wall time", json_object_get(meta, SONDE_META_DURATION_NS), sonde_format_time);
    put_number(sink, "World size", json_object_get(meta, SONDE_META_WORLD_SIZE),
               sonde_format_count);
    put_times(sink, inventory, json_object_get(meta, SONDE_META_ORIGIN_NS));
    put_number(sink, "Events", json_object_get(inventory, "events"), sonde_format_count);
    put_number(sink, "Lost", json_object_get(inventory, "lost"), sonde_format_count);
    put_number(sink, "Repaired", json_object_get(inventory, "repaired"), sonde_format_count);
    put(sink, "Complete", json_is_true(json_object_get(inventory, "complete")) ? "yes" : "no");
    put_number(sink, "Clock error", json_object_get(meta, SONDE_META_CLOCK_ERROR_NS),
               sonde_format_time);
    put_number(sink, "Cost per call", json_object_get(meta, SONDE_META_CALL_COST_NS),
               sonde_format_time);
    put_number(sink, "Recorder CPU", json_object_get(meta, SONDE_META_RECORDER_CPU_NS),
               sonde_format_time);
    put(sink, "Written by", json_string_value(json_object_get(meta, SONDE_META_PRODUCER)));
    sink->end(sink);
}

static void show_kinds(json_t *counts, sonde_sink *sink)
{
    static const sonde_column columns[] = {SONDE_AMOUNT_COLUMN("Events", 0),
                                           SONDE_TEXT_COLUMN("Kind", 0)};
    static const sonde_table_head head = {"kinds", "Events", columns, G_N_ELEMENTS(columns)};
    if (json_object_size(counts) == 0)
        return;
    sink->begin(sink, &head);
    const char *kind;
    json_t *count;
    json_object_foreach (counts, kind, count)
        sink->row(sink, (sonde_cell[]){SONDE_INT(json_integer_value(count)), SONDE_TEXT(kind)});
    sink->end(sink);
}

static int by_events(const void *first, const void *second)
{
    json_int_t a = json_integer_value(json_object_get(*(json_t *const *)first, "events"));
    json_int_t b = json_integer_value(json_object_get(*(json_t *const *)second, "events"));
    return (a < b) - (a > b);
}

// A column shows the member that has its title in lower case.
static void show_list(const json_t *inventory, const sonde_table_head *head, size_t max_rows,
                      sonde_sink *sink)
{
    const json_t *list = json_object_get(inventory, head->name);
    if (json_array_size(list) == 0)
        return;
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (size_t row = 0; row < json_array_size(list); row++)
        g_ptr_array_add(rows, json_array_get(list, row));
    if (rows->len > max_rows) {
        g_ptr_array_sort(rows, by_events);
        g_ptr_array_set_size(rows, (gint)max_rows);
    }
    g_autofree sonde_cell *cells = g_new(sonde_cell, head->column_count);
    sink->begin(sink, head);
    for (size_t row = 0; row < rows->len; row++) {
        for (size_t i = 0; i < head->column_count; i++) {
            g_autofree char *key = g_ascii_strdown(head->columns[i].title, -1);
            const json_t *value = json_object_get(rows->pdata[row], key);
            cells[i] = json_is_integer(value)  ? SONDE_INT(json_integer_value(value))
                       : json_is_string(value) ? SONDE_TEXT(json_string_value(value))
                                               : SONDE_EMPTY;
        }
        sink->row(sink, cells);
    }
    sink->end(sink);
    sonde_remark(sink, "Others with fewer events (-f json has all)",
                 (int64_t)(json_array_size(list) - rows->len));
}

void sonde_inventory_show(json_t *inventory, size_t max_rows, sonde_sink *sink)
{
    static const sonde_column process_columns[] = {
        SONDE_ID_COLUMN("PID", 0),         SONDE_ID_COLUMN("Rank", 0),
        SONDE_AMOUNT_COLUMN("Threads", 0), SONDE_AMOUNT_COLUMN("Events", 0),
        SONDE_NAME_COLUMN("Name"),
    };
    static const sonde_column device_columns[] = {
        SONDE_ID_COLUMN("Device", 0),     SONDE_ID_COLUMN("PID", 0),
        SONDE_ID_COLUMN("Rank", 0),       SONDE_AMOUNT_COLUMN("Streams", 0),
        SONDE_AMOUNT_COLUMN("Events", 0), SONDE_NAME_COLUMN("Name"),
    };
    static const sonde_table_head lists[] = {
        {"processes", "Processes", process_columns, G_N_ELEMENTS(process_columns)},
        {"devices", "Devices", device_columns, G_N_ELEMENTS(device_columns)},
    };
    show_facts(inventory, sink);
    show_kinds(json_object_get(inventory, "kinds"), sink);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        show_list(inventory, &lists[i], max_rows, sink);
}
