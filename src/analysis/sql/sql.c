#include "analysis/sql/sql.h"

#include "analysis/sql/schema.h"
#include "core/base/error.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

// Other statements are refused once prepared, but a pragma may act while it is being prepared.
static int authorise(void *unused, int action, const char *name, const char *argument,
                     const char *database, const char *trigger)
{
    bool describes = action == SQLITE_PRAGMA && sqlite3_strlike("table_%", name, 0) == 0;
    return action == SQLITE_ATTACH || (action == SQLITE_PRAGMA && !describes) ? SQLITE_DENY
                                                                              : SQLITE_OK;
}

static sqlite3 *open_connection(sonde_report *report, GError **error)
{
    g_autoptr(sqlite3) connection = NULL;
    if (sqlite3_open_v2(":memory:", &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) ||
        sqlite3_exec(connection, "PRAGMA cache_size = -16384", NULL, NULL, NULL) ||
        sonde_sql_create_schema(connection, report)) {
        sonde_fail(error, SONDE_ERROR_SYSTEM, "cannot set up SQLite: %s",
                   sqlite3_errmsg(connection));
        return NULL;
    }
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    sqlite3_set_authorizer(connection, authorise, NULL);
    return g_steal_pointer(&connection);
}

static bool refuse_change(GError **error)
{
    return sonde_fail(
        error, SONDE_ERROR_USAGE,
        "the query must be a SELECT, since a report is read-only; for a database that "
        "can be changed, use 'sonde export -t sqlite'");
}

static bool explain_failure(sqlite3 *connection, GError **error)
{
    if (sqlite3_errcode(connection) == SQLITE_AUTH)
        return refuse_change(error);
    const char *message = sqlite3_errmsg(connection);
    return sonde_fail(error, SONDE_ERROR_USAGE, "the query failed: %s%s", message,
                      g_str_has_prefix(message, "no such") ? "; see 'sonde sql --schema'" : "");
}

static bool prepare(sqlite3 *connection, const char *query, sqlite3_stmt **statement,
                    GError **error)
{
    const char *rest;
    if (sqlite3_prepare_v2(connection, query, -1, statement, &rest))
        return explain_failure(connection, error);
    if (!*statement)
        return sonde_fail(error, SONDE_ERROR_USAGE, "the query is empty; see 'sonde sql --help'");
    if (!sqlite3_stmt_readonly(*statement) || sqlite3_column_count(*statement) == 0)
        return refuse_change(error);
    g_autoptr(sqlite3_stmt) second = NULL;
    if (sqlite3_prepare_v2(connection, rest, -1, &second, NULL) || second)
        return sonde_fail(error, SONDE_ERROR_USAGE,
                          "the query has more than one statement; run them one at a time");
    return true;
}

// A title is a key in JSON, so one that repeats is numbered.
static char *unique_title(GHashTable *taken, const char *name)
{
    char *title = g_strdup(name);
    for (int count = 2; g_hash_table_contains(taken, title); count++) {
        g_free(title);
        title = g_strdup_printf("%s:%d", name, count);
    }
    g_hash_table_add(taken, title);
    return title;
}

// The first row decides how a column is aligned.
static sonde_column_type column_type(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    const char *declared = sqlite3_column_decltype(statement, column);
    bool is_number = type == SQLITE_INTEGER || type == SQLITE_FLOAT ||
                     (type == SQLITE_NULL && g_strcmp0(declared, "TEXT") != 0);
    return is_number ? SONDE_COLUMN_ID : SONDE_COLUMN_NAME;
}

static sonde_cell read_cell(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
        return SONDE_EMPTY;
    case SQLITE_INTEGER:
        return SONDE_INT(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
        return SONDE_REAL(sqlite3_column_double(statement, column));
    default:
        return SONDE_TEXT((const char *)sqlite3_column_text(statement, column));
    }
}

bool sonde_sql_query(sonde_report *report, const char *query, sonde_sink *sink, GError **error)
{
    g_autoptr(sqlite3) connection = open_connection(report, error);
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (!connection || !prepare(connection, query, &statement, error))
        return false;
    int status = sqlite3_step(statement), count = sqlite3_column_count(statement);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        return explain_failure(connection, error);
    g_autoptr(GHashTable) titles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree sonde_column *columns = g_new(sonde_column, count);
    g_autofree sonde_cell *cells = g_new(sonde_cell, count);
    for (int i = 0; i < count; i++)
        columns[i] = (sonde_column){unique_title(titles, sqlite3_column_name(statement, i)),
                                    column_type(statement, i), .decimals = -1};
    const sonde_table_head head = {"sql", "Query", columns, count};
    sink->begin(sink, &head);
    for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
        for (int i = 0; i < count; i++)
            cells[i] = read_cell(statement, i);
        sink->row(sink, cells);
    }
    sink->end(sink);
    return status == SQLITE_DONE || explain_failure(connection, error);
}

bool sonde_sql_schema(sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {{"Table", SONDE_COLUMN_TEXT},
                                           {"Column", SONDE_COLUMN_TEXT},
                                           {"Meaning", SONDE_COLUMN_NAME}};
    static const sonde_table_head head = {"schema", "Tables and Views", columns,
                                          G_N_ELEMENTS(columns)};
    g_autoptr(sqlite3) connection = open_connection(NULL, error);
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (!connection ||
        !prepare(
            connection,
            "SELECT t.name, c.name FROM (SELECT 'events' AS name UNION ALL SELECT 'args' UNION "
            "ALL SELECT name FROM sqlite_schema) t, pragma_table_xinfo(t.name) c",
            &statement, error))
        return false;
    sink->begin(sink, &head);
    while (sqlite3_step(statement) == SQLITE_ROW) {
        sonde_cell table = read_cell(statement, 0), column = read_cell(statement, 1);
        sink->row(sink, (sonde_cell[]){table, column,
                                       SONDE_TEXT(sonde_sql_column_help(table.text, column.text))});
    }
    sink->end(sink);
    return true;
}
