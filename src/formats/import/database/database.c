#include "formats/import/database/database.h"

#include <sys/stat.h>

#include "core/base/error.h"

#define STRING_CACHE_BYTES ((size_t)16 << 20)
#define EVENTS_PER_CHECK 8192
#define OPEN_FLAGS (SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX)

typedef struct {
    int64_t id;
    size_t length;
    char text[];
} cached_string;

void sonde_database_fail(sonde_database *database)
{
    if (database->error)
        return;
    int code = sqlite3_errcode(database->connection);
    const char *advice = code == SQLITE_FULL || code == SQLITE_IOERR
                             ? "check the file, and the free space in $TMPDIR"
                             : "if it was cut short or damaged, copy or export it again";
    sonde_fail(&database->error, code == SQLITE_TOOBIG ? SONDE_ERROR_LIMIT : SONDE_ERROR_INPUT,
               "cannot read the SQLite file %s: %s; %s", database->source->label,
               sqlite3_errmsg(database->connection), advice);
}

static void execute(sonde_database *database, const char *sql)
{
    if (sqlite3_exec(database->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        sonde_database_fail(database);
}

// An immutable file gets no -wal or -shm file beside it, but its own -wal would be ignored. One
// that has rows there is read without locks, which keeps the log's index in memory.
static char *read_only_uri(const char *path)
{
    g_autofree char *resolved = realpath(path, NULL);
    g_autofree char *escaped = g_uri_escape_string(resolved ? resolved : path, NULL, false);
    g_autofree char *log = g_strconcat(resolved ? resolved : path, "-wal", NULL);
    struct stat status;
    bool has_log = stat(log, &status) == 0 && status.st_size > 0;
    return g_strdup_printf("file:%s?mode=ro&%s", escaped,
                           has_log ? "vfs=unix-none" : "immutable=1");
}

// Views, triggers and virtual tables would let the file run queries of its own.
static bool distrust(sqlite3 *connection)
{
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(connection, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, SONDE_MAX_TEXT);
    return sqlite3_exec(connection,
                        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cell_size_check = ON;"
                        "PRAGMA mmap_size = 0; PRAGMA cache_size = -16384",
                        NULL, NULL, NULL) == SQLITE_OK;
}

bool sonde_database_file_has(const char *path, const char *table)
{
    g_autofree char *uri = read_only_uri(path);
    sqlite3 *connection = NULL;
    bool has = sqlite3_open_v2(uri, &connection, OPEN_FLAGS, NULL) == SQLITE_OK &&
               distrust(connection) &&
               sqlite3_table_column_metadata(connection, NULL, table, NULL, NULL, NULL, NULL, NULL,
                                             NULL) == SQLITE_OK;
    sqlite3_close(connection);
    return has;
}

static int take_name(void *names, int count, char **values, char **columns)
{
    if (values[0] && g_utf8_validate(values[0], -1, NULL))
        g_ptr_array_add(names, g_strdup(values[0]));
    return SQLITE_OK;
}

static int take_number(void *number, int count, char **values, char **columns)
{
    *(uint64_t *)number = g_ascii_strtoull(values[0], NULL, 10);
    return SQLITE_OK;
}

static void survey(sonde_database *database)
{
    sqlite3 *connection = database->connection;
    const char *list = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0";
    if (sqlite3_exec(connection, list, take_name, database->tables, NULL) ||
        sqlite3_exec(connection, "PRAGMA page_size", take_number, &database->page_bytes, NULL) ||
        sqlite3_exec(connection, "PRAGMA page_count", take_number, &database->file_bytes, NULL))
        sonde_database_fail(database);
    database->file_bytes *= database->page_bytes;
}

sonde_database *sonde_database_open(sonde_source *source, GError **error)
{
    const char *path = sonde_input_as_file(source->input, error);
    if (!path)
        return NULL;
    g_autoptr(sonde_database) database = g_new0(sonde_database, 1);
    database->source = source;
    database->appender = sonde_appender_new(source->writer);
    database->tracks = sonde_track_index_new(source->writer);
    database->tables = g_ptr_array_new_with_free_func(g_free);
    database->hex_texts = g_ptr_array_new_with_free_func(g_free);
    database->args = g_array_new(false, false, sizeof(sonde_arg));
    database->strings = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autofree char *uri = read_only_uri(path);
    if (sqlite3_open_v2(uri, &database->connection, OPEN_FLAGS, NULL) != SQLITE_OK ||
        !distrust(database->connection))
        sonde_database_fail(database);
    if (!database->error)
        survey(database);
    if (!database->error)
        return g_steal_pointer(&database);
    g_propagate_error(error, g_steal_pointer(&database->error));
    return NULL;
}

void sonde_database_free(sonde_database *database)
{
    if (!database)
        return;
    sqlite3_finalize(database->find_string);
    sqlite3_close(database->connection);
    sonde_appender_free(database->appender);
    sonde_track_index_free(database->tracks);
    g_ptr_array_unref(database->tables);
    g_ptr_array_unref(database->hex_texts);
    g_array_unref(database->args);
    g_hash_table_unref(database->strings);
    g_clear_error(&database->error);
    g_free(database);
}

static bool has_column(sonde_database *database, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(database->connection, "main", table, column, NULL, NULL,
                                         NULL, NULL, NULL) == SQLITE_OK;
}

bool sonde_database_has(sonde_database *database, const char *table, const char *columns)
{
    g_auto(GStrv) names = g_strsplit(columns, " ", 0);
    bool found = has_column(database, table, NULL);
    for (char **name = names; found && *name; name++)
        found = has_column(database, table, *name);
    return found;
}

bool sonde_database_has_spans(sonde_database *database, const char *table, const char *columns)
{
    if (database->error || !has_column(database, table, NULL))
        return false;
    return sonde_database_has(database, table, columns) ||
           sonde_fail(&database->error, SONDE_ERROR_INPUT,
                      "the table %s of %s lacks one of the columns '%s'; export the file again",
                      table, database->source->label, columns);
}

static int note_search(void *searches, int count, char **values, char **columns)
{
    const char *plan = values[count - 1];
    if (g_str_has_prefix(plan, "SEARCH") && !strstr(plan, "AUTOMATIC") && !strstr(plan, "ANY("))
        *(bool *)searches = true;
    return SQLITE_OK;
}

bool sonde_database_index(sonde_database *database, const char *table, const char *columns)
{
    if (!sonde_database_has(database, table, columns))
        return false;
    g_autofree char *key = g_strndup(columns, strcspn(columns, " "));
    g_autofree char *explain =
        g_strdup_printf("EXPLAIN QUERY PLAN SELECT * FROM %s WHERE %s = ?", table, key);
    bool searches = false;
    sqlite3_exec(database->connection, explain, note_search, &searches, NULL);
    if (searches)
        return true;
    g_autofree char *keys = g_strdelimit(g_strdup(columns), " ", ',');
    // The file cannot be changed, but a temporary table of the same name takes its place.
    g_autofree char *copy = g_strdup_printf("CREATE TEMP TABLE %1$s AS SELECT * FROM main.%1$s;"
                                            "CREATE INDEX temp.%1$s_by_key ON %1$s (%2$s)",
                                            table, keys);
    execute(database, copy);
    return true;
}

void sonde_database_use_strings(sonde_database *database, const char *table)
{
    g_autofree char *sql = g_strdup_printf("SELECT value FROM %s WHERE id = ?", table);
    sonde_database_index(database, table, "id value");
    if (sqlite3_prepare_v2(database->connection, sql, -1, &database->find_string, NULL))
        sonde_database_fail(database);
}

static cached_string *load_string(sonde_database *database, int64_t id)
{
    sqlite3_stmt *query = database->find_string;
    sqlite3_bind_int64(query, 1, id);
    int status = sqlite3_step(query);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        sonde_database_fail(database);
    const unsigned char *text = status == SQLITE_ROW ? sqlite3_column_text(query, 0) : NULL;
    size_t length = text ? sqlite3_column_bytes(query, 0) : 0;
    cached_string *string = g_malloc(sizeof *string + length + 1);
    *string = (cached_string){id, length};
    memcpy(string->text, text ? (const char *)text : "", length + 1);
    sqlite3_reset(query);
    database->string_bytes += 4 * sizeof *string + length;
    g_hash_table_add(database->strings, string);
    return string;
}

sonde_text sonde_database_string(sonde_database *database, int64_t id)
{
    const cached_string *string = g_hash_table_lookup(database->strings, &id);
    if (!string && (database->error || !database->find_string))
        return sonde_text_of("");
    if (!string)
        string = load_string(database, id);
    return (sonde_text){string->text, string->length};
}

sonde_text sonde_database_hex(sonde_database *database, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *text = g_malloc0(2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[((const uint8_t *)bytes)[i] >> 4];
        text[2 * i + 1] = digits[((const uint8_t *)bytes)[i] & 0xf];
    }
    g_ptr_array_add(database->hex_texts, text);
    return (sonde_text){text, 2 * size};
}

void sonde_database_append(sonde_database *database, sonde_event *event)
{
    event->args = (const sonde_arg *)database->args->data;
    event->arg_count = MIN(database->args->len, SONDE_MAX_ARGS);
    sonde_append(database->appender, event);
    g_array_set_size(database->args, 0);
    g_ptr_array_set_size(database->hex_texts, 0);
    if (database->string_bytes > STRING_CACHE_BYTES) {
        g_hash_table_remove_all(database->strings);
        database->string_bytes = 0;
    }
    if (++database->event_count % EVENTS_PER_CHECK || database->error)
        return;
    const sonde_import_options *options = database->source->options;
    sonde_writer_check(database->source->writer, &database->error);
    if (options->progress) {
        // In bytes, as for other formats: the pages read so far, which may repeat.
        int pages = 0, unused;
        sqlite3_db_status(database->connection, SQLITE_DBSTATUS_CACHE_MISS, &pages, &unused, 0);
        options->progress(MIN((uint64_t)pages * database->page_bytes, database->file_bytes),
                          database->file_bytes, options->context);
    }
}
