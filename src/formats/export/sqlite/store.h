// A new SQLite file being filled. The first failure is kept, and later calls do nothing.
#pragma once

#include <glib.h>
#include <sqlite3.h>

#include "core/report/event.h"

typedef struct sonde_store sonde_store;
// Adds rows to one table, many to a statement. It belongs to the store.
typedef struct sonde_inserter sonde_inserter;

// `path` is an empty file. The store has a table StringIds.
sonde_store *sonde_store_new(const char *path, const char *label);
bool sonde_store_has_failed(const sonde_store *store);
bool sonde_store_finish(sonde_store *store, GError **error);
void sonde_store_free(sonde_store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_store, sonde_store_free)

// `columns` are the table's definitions, separated by commas.
sonde_inserter *sonde_store_add_table(sonde_store *store, const char *name, const char *columns);
// The id of `text`, which ends in NUL, in StringIds.
int64_t sonde_store_string(sonde_store *store, const char *text);

// Each of these gives the next cell; a row is complete with its last column.
void sonde_insert_null(sonde_inserter *table);
void sonde_insert_int(sonde_inserter *table, int64_t number);
// Takes NULL.
void sonde_insert_text(sonde_inserter *table, const char *text);
void sonde_insert_value(sonde_inserter *table, const sonde_arg *arg);
