#include "formats/import/database/rows.h"

#include <math.h>

// Differences of such times, and their sums with a clock offset, cannot overflow.
#define MAX_TIME_NS (INT64_C(1) << 61)
#define ABSENT (-1)

typedef struct {
    sonde_key key;
    unsigned use;
} column;

struct sonde_rows {
    sonde_database *database;
    sqlite3_stmt *query;
    int fields[SONDE_MAX_FIELDS]; // Column numbers.
    int column_count;
    column columns[];
};

static const sonde_column_rule *find_rule(const sonde_column_rule *rules, const char *name)
{
    for (; rules && rules->column; rules++) {
        if (g_ascii_strcasecmp(rules->column, name) == 0)
            return rules;
    }
    return NULL;
}

static sqlite3_stmt *prepare(sonde_database *database, const char *format, va_list arguments)
{
    sqlite3_stmt *query = NULL;
    char *sql = sqlite3_vmprintf(format, arguments);
    if (!database->error && sqlite3_prepare_v2(database->connection, sql, -1, &query, NULL))
        sonde_database_fail(database);
    sqlite3_free(sql);
    return query;
}

sonde_rows *sonde_rows_open(sonde_database *database, const sonde_column_rule *own,
                            const sonde_column_rule *common, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sqlite3_stmt *query = prepare(database, format, arguments);
    va_end(arguments);
    int count = sqlite3_column_count(query);
    sonde_rows *rows = g_malloc(sizeof *rows + count * sizeof *rows->columns);
    *rows = (sonde_rows){.database = database, .query = query, .column_count = count};
    for (int field = 0; field < SONDE_MAX_FIELDS; field++)
        rows->fields[field] = ABSENT;
    for (int i = 0; i < count; i++) {
        static const sonde_column_rule plain = {0};
        const char *name = sqlite3_column_name(query, i);
        const sonde_column_rule *rule = find_rule(own, name);
        rule = rule ? rule : find_rule(common, name);
        rule = rule ? rule : &plain;
        rows->columns[i] =
            (column){sonde_key_intern(sonde_text_of(name), rule->meaning), rule->use};
        if (rows->fields[rule->field] == ABSENT)
            rows->fields[rule->field] = i;
    }
    return rows;
}

void sonde_rows_free(sonde_rows *rows)
{
    if (rows)
        sqlite3_finalize(rows->query);
    g_free(rows);
}

bool sonde_rows_next(sonde_rows *rows)
{
    if (!rows || rows->database->error)
        return false;
    int status = sqlite3_step(rows->query);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        sonde_database_fail(rows->database);
    return status == SQLITE_ROW;
}

bool sonde_rows_seek(sonde_rows *rows, size_t count, const int64_t values[])
{
    if (!rows || rows->database->error)
        return false;
    sqlite3_reset(rows->query);
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_int64(rows->query, i + 1, values[i]);
    return sonde_rows_next(rows);
}

static sonde_arg read_column(sonde_rows *rows, int index, sonde_key key)
{
    sqlite3_value *value = sqlite3_column_value(rows->query, index);
    unsigned use = rows->columns[index].use;
    switch (sqlite3_value_type(value)) {
    case SQLITE_NULL:
        return (sonde_arg){.key = key};
    case SQLITE_INTEGER: {
        int64_t number = sqlite3_value_int64(value);
        if (use & SONDE_USE_STRING)
            return sonde_arg_text(key, sonde_database_string(rows->database, number));
        return use & SONDE_USE_ADDRESS ? sonde_arg_address(key, number)
                                       : sonde_arg_int(key, number);
    }
    case SQLITE_FLOAT:
        return sonde_arg_real(key, sqlite3_value_double(value));
    case SQLITE_BLOB:
        return sonde_arg_text(key, sonde_database_hex(rows->database, sqlite3_value_blob(value),
                                                      sqlite3_value_bytes(value)));
    default: {
        const char *text = (const char *)sqlite3_value_text(value);
        return sonde_arg_text(key, text ? (sonde_text){text, sqlite3_value_bytes(value)}
                                        : sonde_text_of(""));
    }
    }
}

bool sonde_rows_has(sonde_rows *rows, int field)
{
    int index = rows->fields[field];
    return index != ABSENT && sqlite3_column_type(rows->query, index) != SQLITE_NULL;
}

int64_t sonde_rows_int(sonde_rows *rows, int field, int64_t absent)
{
    return sonde_rows_has(rows, field) ? sqlite3_column_int64(rows->query, rows->fields[field])
                                       : absent;
}

sonde_arg sonde_rows_arg(sonde_rows *rows, int field, sonde_key key)
{
    int index = rows->fields[field];
    return index == ABSENT ? (sonde_arg){.key = key} : read_column(rows, index, key);
}

sonde_text sonde_rows_text(sonde_rows *rows, int field)
{
    sonde_arg arg = sonde_rows_arg(rows, field, 0);
    if (arg.type == SONDE_VALUE_TEXT)
        return arg.text;
    if (arg.type == SONDE_VALUE_NULL)
        return sonde_text_of("");
    return sonde_text_of((const char *)sqlite3_column_text(rows->query, rows->fields[field]));
}

// Some producers store times as text.
static bool read_time(sonde_rows *rows, int field, int64_t *time_ns)
{
    sonde_arg arg = sonde_rows_arg(rows, field, 0);
    if (arg.type == SONDE_VALUE_NULL ||
        (arg.type == SONDE_VALUE_TEXT && !sonde_parse_scaled(arg.text, 0, time_ns)))
        return false;
    if (arg.type != SONDE_VALUE_TEXT)
        *time_ns = arg.type == SONDE_VALUE_INT ? arg.integer : sonde_rows_int(rows, field, 0);
    return *time_ns > -MAX_TIME_NS && *time_ns < MAX_TIME_NS;
}

bool sonde_rows_next_event(sonde_rows *rows, sonde_event *event)
{
    while (sonde_rows_next(rows)) {
        sonde_writer *writer = rows->database->source->writer;
        *event = (sonde_event){
            .type = SONDE_INSTANT, .name = sonde_text_of(""), .category = sonde_text_of("")};
        if (!read_time(rows, SONDE_FIELD_START, &event->start_ns)) {
            sonde_writer_problem(writer, SONDE_PROBLEM_LOST, "row_without_time", 1,
                                 "rows without a usable start time were left out");
            continue;
        }
        if (!sonde_rows_has(rows, SONDE_FIELD_END))
            return true;
        int64_t end_ns;
        event->type = SONDE_SPAN;
        if (read_time(rows, SONDE_FIELD_END, &end_ns) && end_ns >= event->start_ns)
            event->duration_ns = end_ns - event->start_ns;
        else
            sonde_writer_problem(writer, SONDE_PROBLEM_REPAIRED, "impossible_end", 1,
                                 "rows with an impossible end time were given no duration");
        return true;
    }
    return false;
}

void sonde_rows_add_args(sonde_rows *rows)
{
    for (int i = 0; i < rows->column_count; i++) {
        if (rows->columns[i].use & SONDE_USE_CONSUMED)
            continue;
        sonde_arg arg = read_column(rows, i, rows->columns[i].key);
        if (arg.type != SONDE_VALUE_NULL)
            sonde_database_add_arg(rows->database, arg);
    }
}

void sonde_rows_append(sonde_rows *rows, sonde_event *event)
{
    sonde_rows_add_args(rows);
    sonde_database_append(rows->database, event);
}

json_t *sonde_rows_object(sonde_rows *rows)
{
    json_t *object = json_object();
    for (int i = 0; i < rows->column_count; i++) {
        if (rows->columns[i].use & SONDE_USE_CONSUMED)
            continue;
        sonde_arg arg = read_column(rows, i, 0);
        const char *name = sqlite3_column_name(rows->query, i);
        if (arg.type == SONDE_VALUE_TEXT)
            json_object_set_new(object, name, sonde_json_string(arg.text.data));
        else if (sonde_value_is_integer(arg.type))
            json_object_set_new(object, name, json_integer(arg.integer));
        else if (arg.type == SONDE_VALUE_REAL && isfinite(arg.real))
            json_object_set_new(object, name, json_real(arg.real));
    }
    return object;
}

json_t *sonde_rows_settings(sonde_database *database, const char *table)
{
    enum {
        NAME = SONDE_FIELD_OWN,
        VALUE
    };
    static const sonde_column_rule rules[] = {{"name", NAME}, {"value", VALUE}, {0}};
    json_t *settings = json_object();
    if (!sonde_database_has(database, table, "name value"))
        return settings;
    // Environments are packed into single values here, where secrets could not be picked out.
    g_autoptr(sonde_rows) rows = sonde_rows_open(
        database, rules, NULL,
        "SELECT name, value FROM %s WHERE %d OR name NOT LIKE '%%ENV%%' LIMIT 10000", table,
        database->source->options->keep_secrets);
    while (sonde_rows_next(rows))
        json_object_set_new(settings, sonde_rows_text(rows, NAME).data,
                            sonde_json_string(sonde_rows_text(rows, VALUE).data));
    return settings;
}
