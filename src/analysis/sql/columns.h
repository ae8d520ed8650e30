// The columns of the two tables that are read from the report on demand: events and args.
#pragma once

#include <sqlite3.h>

#include "core/report/reader.h"

// SQLite tells which of the first 63 columns a query uses, and lumps the rest together. So the
// arguments, which are all decoded together, come last.
enum {
    SONDE_SQL_ID, // In args too, as event_id.
    SONDE_SQL_TYPE,
    SONDE_SQL_KIND,
    SONDE_SQL_START,
    SONDE_SQL_DURATION,
    SONDE_SQL_END,
    SONDE_SQL_TRACK,
    SONDE_SQL_PROCESS,
    SONDE_SQL_RANK,
    SONDE_SQL_PID,
    SONDE_SQL_TID,
    SONDE_SQL_DEVICE,
    SONDE_SQL_STREAM,
    SONDE_SQL_API,
    SONDE_SQL_ACTION,
    SONDE_SQL_FLAGS,
    SONDE_SQL_CATEGORY,
    SONDE_SQL_NAME,
    SONDE_SQL_ARGS,
    SONDE_SQL_FIRST_FLAG,
    SONDE_SQL_FIRST_MEANING = SONDE_SQL_FIRST_FLAG + SONDE_FLAG_COUNT,
    SONDE_SQL_EVENT_COLUMNS = SONDE_SQL_FIRST_MEANING + SONDE_ARG_COUNT - 1,
};

typedef struct {
    char name[32];
    const char *type; // "" for any.
    const char *help;
    double share;   // A guess at the share of rows that have one given value.
    bool is_hidden; // From SELECT *.
} sonde_sql_column;

typedef struct {
    sonde_report *report;
    const sonde_event *event;
    uint32_t arg;  // In the table args.
    GString *text; // Holds a value that has to be put together.
} sonde_sql_row;

typedef struct {
    const char *name;
    int column_count;
    bool has_row_per_arg;
    sonde_sql_column (*column)(int number);
    // Text is valid until the next call.
    sonde_arg (*value)(const sonde_sql_row *row, int number);
} sonde_sql_table;

extern const sonde_sql_table sonde_sql_events, sonde_sql_args;

// The value of a column from SONDE_SQL_TRACK to SONDE_SQL_STREAM.
sonde_arg sonde_sql_track_value(const sonde_report *report, sonde_track_id id, int number);

// `used` is SQLite's mask of columns.
static inline bool sonde_sql_is_used(uint64_t used, int number)
{
    return used >> MIN(number, 63) & 1;
}

void sonde_sql_return(sqlite3_context *context, sonde_arg value);
