#include "formats/export/sqlite/store.h"

#include "core/base/error.h"
#include "core/report/sql_value.h"

// Running a statement costs more than a row does, so each takes about this many cells.
#define CELLS_PER_BATCH 480

struct sonde_store {
    sqlite3 *connection;
    const char *label;
    GError *error;
    GPtrArray *inserters;
    sonde_inserter *string_table;
    GHashTable *string_ids;
};

struct sonde_inserter {
    sonde_store *store;
    sqlite3_stmt *batch; // Its last parameter is the count of rows that it takes.
    int column_count, capacity, cell_count;
};

static void check(sonde_store *store, int status)
{
    if (status == SQLITE_OK || status == SQLITE_DONE || store->error)
        return;
    sonde_fail(&store->error, SONDE_ERROR_SYSTEM, "cannot write %s: %s", store->label,
               sqlite3_errmsg(store->connection));
}

static void execute(sonde_store *store, const char *sql)
{
    if (!store->error)
        check(store, sqlite3_exec(store->connection, sql, NULL, NULL, NULL));
}

static void free_inserter(gpointer table)
{
    sqlite3_finalize(((sonde_inserter *)table)->batch);
    g_free(table);
}

sonde_store *sonde_store_new(const char *path, const char *label)
{
    sonde_store *store = g_new0(sonde_store, 1);
    store->label = label;
    store->inserters = g_ptr_array_new_with_free_func(free_inserter);
    store->string_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    // A relative name that starts with "file:" would be taken for a URI.
    g_autofree char *plain = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    check(store, sqlite3_open_v2(plain, &store->connection,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    // The file is a draft until it is whole, so it needs no journal.
    execute(store, "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                   "BEGIN");
    store->string_table =
        sonde_store_add_table(store, "StringIds", "id INTEGER NOT NULL PRIMARY KEY, value TEXT");
    return store;
}

bool sonde_store_has_failed(const sonde_store *store)
{
    return store->error;
}

static void flush(sonde_inserter *table)
{
    if (!table->store->error) {
        sqlite3_bind_int(table->batch, table->capacity + 1,
                         table->cell_count / table->column_count);
        check(table->store, sqlite3_step(table->batch));
        sqlite3_reset(table->batch);
    }
    table->cell_count = 0;
}

bool sonde_store_finish(sonde_store *store, GError **error)
{
    for (guint i = 0; i < store->inserters->len; i++)
        flush(store->inserters->pdata[i]);
    execute(store, "COMMIT");
    if (!store->error)
        return true;
    g_propagate_error(error, g_error_copy(store->error));
    return false;
}

void sonde_store_free(sonde_store *store)
{
    if (!store)
        return;
    g_ptr_array_unref(store->inserters);
    sqlite3_close(store->connection);
    g_hash_table_unref(store->string_ids);
    g_clear_error(&store->error);
    g_free(store);
}

sonde_inserter *sonde_store_add_table(sonde_store *store, const char *name, const char *columns)
{
    sonde_inserter *table = g_new0(sonde_inserter, 1);
    g_ptr_array_add(store->inserters, table);
    table->store = store;
    table->column_count = 1;
    for (const char *at = columns; *at; at++)
        table->column_count += *at == ',';
    table->capacity = CELLS_PER_BATCH - CELLS_PER_BATCH % table->column_count;
    g_autoptr(GString) sql = g_string_new("");
    g_string_printf(sql, "CREATE TABLE %s (%s)", name, columns);
    execute(store, sql->str);
    g_string_printf(sql, "INSERT OR FAIL INTO %s SELECT * FROM (VALUES (?", name);
    for (int cell = 1; cell < table->capacity; cell++)
        g_string_append(sql, cell % table->column_count ? ",?" : "),(?");
    g_string_append(sql, ")) LIMIT ?");
    if (!store->error)
        check(store, sqlite3_prepare_v2(store->connection, sql->str, -1, &table->batch, NULL));
    return table;
}

int64_t sonde_store_string(sonde_store *store, const char *text)
{
    gpointer known;
    if (g_hash_table_lookup_extended(store->string_ids, text, NULL, &known))
        return GPOINTER_TO_UINT(known);
    guint id = g_hash_table_size(store->string_ids);
    g_hash_table_insert(store->string_ids, g_strdup(text), GUINT_TO_POINTER(id));
    sonde_insert_int(store->string_table, id);
    sonde_insert_text(store->string_table, text);
    return id;
}

void sonde_insert_value(sonde_inserter *table, const sonde_arg *arg)
{
    if (table->store->error)
        return;
    int cell = ++table->cell_count;
    check(table->store, sonde_sql_bind(table->batch, cell, arg));
    if (cell == table->capacity)
        flush(table);
}

void sonde_insert_null(sonde_inserter *table)
{
    sonde_insert_value(table, &(sonde_arg){0});
}

void sonde_insert_int(sonde_inserter *table, int64_t number)
{
    sonde_insert_value(table, &(sonde_arg){.type = SONDE_VALUE_INT, .integer = number});
}

void sonde_insert_text(sonde_inserter *table, const char *text)
{
    sonde_insert_value(table, &(sonde_arg){.type = text ? SONDE_VALUE_TEXT : SONDE_VALUE_NULL,
                                           .text = sonde_text_of(text)});
}
