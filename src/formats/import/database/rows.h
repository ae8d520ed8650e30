// A query whose columns are found by name, and become arguments unless a rule says otherwise.
#pragma once

#include "formats/import/database/database.h"

// A reader numbers the columns that it asks for from SONDE_FIELD_OWN.
enum {
    SONDE_FIELD_NONE,
    SONDE_FIELD_START,
    SONDE_FIELD_END,
    SONDE_FIELD_OWN,
    SONDE_MAX_FIELDS = 32
};

enum {
    SONDE_USE_CONSUMED = 1 << 0, // It becomes the event's time, name or track, not an argument.
    SONDE_USE_STRING = 1 << 1,   // An integer in it is an id in the string table.
    SONDE_USE_ADDRESS = 1 << 2,
};

// A list of these ends with a NULL column.
typedef struct {
    const char *column;
    int field;
    unsigned use;
    sonde_meaning meaning;
} sonde_column_rule;

typedef struct sonde_rows sonde_rows;

// `format` is as for sqlite3_mprintf. Never NULL. A column takes its first rule in `own`, else in
// `common`; either may be NULL.
sonde_rows *sonde_rows_open(sonde_database *database, const sonde_column_rule *own,
                            const sonde_column_rule *common, const char *format, ...);
void sonde_rows_free(sonde_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_rows, sonde_rows_free)

// These two take NULL, which has no rows, for a table that is absent.
bool sonde_rows_next(sonde_rows *rows);
// Starts again with these values for the query's parameters, and moves to the first row.
bool sonde_rows_seek(sonde_rows *rows, size_t count, const int64_t values[]);

#define SONDE_ROWS_SEEK(rows, ...) \
    sonde_rows_seek(rows, G_N_ELEMENTS(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

// False if the column is missing, or NULL in this row.
bool sonde_rows_has(sonde_rows *rows, int field);
int64_t sonde_rows_int(sonde_rows *rows, int field, int64_t absent);
// Ends in NUL; empty if absent.
sonde_text sonde_rows_text(sonde_rows *rows, int field);
// The value in its own type, under `key`.
sonde_arg sonde_rows_arg(sonde_rows *rows, int field, sonde_key key);

// Moves to the next row that has a usable time, and gives a blank event with that time: a span if
// the row has an end, else an instant. Rows passed over, and ends that are mended, are counted.
bool sonde_rows_next_event(sonde_rows *rows, sonde_event *event);
// Adds the row's arguments to the event being put together.
void sonde_rows_add_args(sonde_rows *rows);
// Does that, and writes the event.
void sonde_rows_append(sonde_rows *rows, sonde_event *event);
// The row's arguments as an object.
json_t *sonde_rows_object(sonde_rows *rows);

// A table of (name, value) as an object, which is empty if the table is absent.
json_t *sonde_rows_settings(sonde_database *database, const char *table);
