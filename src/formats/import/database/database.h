// Reads a stranger's SQLite file, whose tables and columns vary by version, into events.
//
// The first failure is kept, and every query after it is empty, so readers need no error paths.
#pragma once

#include <sqlite3.h>

#include "formats/import/importer.h"
#include "formats/import/track_index.h"

typedef struct {
    sqlite3 *connection;
    sonde_source *source;
    sonde_appender *appender;
    sonde_track_index *tracks;
    GError *error;
    GPtrArray *tables; // The names of the ordinary tables.
    GArray *args;      // Of the event being put together.
    sqlite3_stmt *find_string;
    GHashTable *strings; // A bounded cache of the string table.
    size_t string_bytes;
    GPtrArray *hex_texts;
    uint64_t event_count, page_bytes, file_bytes;
} sonde_database;

// These two change neither the file nor its folder.
bool sonde_database_file_has(const char *path, const char *table);
sonde_database *sonde_database_open(sonde_source *source, GError **error);
void sonde_database_free(sonde_database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_database, sonde_database_free)

// Keeps the connection's last error, unless there is one already.
void sonde_database_fail(sonde_database *database);
// True if the table exists and has all of `columns`, which are separated by spaces.
bool sonde_database_has(sonde_database *database, const char *table, const char *columns);
// The same, but a table that exists without them is a failure, since events would go missing.
bool sonde_database_has_spans(sonde_database *database, const char *table, const char *columns);
// As sonde_database_has, and makes look-ups by the first of the columns fast.
bool sonde_database_index(sonde_database *database, const char *table, const char *columns);

// Names the table of (id, value) that other tables' text is kept in.
void sonde_database_use_strings(sonde_database *database, const char *table);
// Ends in NUL, and is valid until the next event is appended. Empty for an unknown id.
sonde_text sonde_database_string(sonde_database *database, int64_t id);
// Bytes as hexadecimal text, which is valid for as long.
sonde_text sonde_database_hex(sonde_database *database, const void *bytes, size_t size);

static inline void sonde_database_add_arg(sonde_database *database, sonde_arg arg)
{
    g_array_append_vals(database->args, &arg, 1);
}

// Writes the event, with the arguments that were added since the last one.
void sonde_database_append(sonde_database *database, sonde_event *event);

// The readers of each schema.
void sonde_read_nsys(sonde_database *database);
void sonde_read_ascend_db(sonde_database *database);
void sonde_read_own_export(sonde_database *database);
