// One pass over a table, which skips what a query's constraints rule out. It may give more rows
// than they allow: SQLite checks each row again.
#pragma once

#include "analysis/sql/columns.h"

typedef struct {
    int column;
    int operation;    // SQLITE_INDEX_CONSTRAINT_EQ, _GT, _GE, _LT or _LE.
    bool is_constant; // Otherwise its value changes from pass to pass, as in a join.
} sonde_sql_constraint;

// How one query reads one table.
typedef struct {
    const sonde_sql_table *table;
    sonde_report *report;
    uint64_t used; // SQLite's mask of columns.
    int constraint_count;
    sonde_sql_constraint constraints[];
} sonde_sql_plan;

static inline bool sonde_sql_is_upper_bound(sonde_sql_constraint constraint)
{
    return constraint.operation == SQLITE_INDEX_CONSTRAINT_LT ||
           constraint.operation == SQLITE_INDEX_CONSTRAINT_LE;
}

// The column that an index searches for a bound. One on an event's end also bounds its start.
static inline int sonde_sql_bounded_column(sonde_sql_constraint constraint)
{
    return constraint.column == SONDE_SQL_END ? SONDE_SQL_START : constraint.column;
}

// True if the reader itself can skip by this constraint.
bool sonde_sql_can_skip(const sonde_sql_table *table, sonde_sql_constraint constraint);

typedef struct {
    const sonde_sql_table *table;
    sonde_cursor *cursor;
    sonde_sql_row row; // Its event is NULL at the end.
} sonde_sql_scan;

// Starts a zeroed or a used scan, at its first row. `values` are those of the plan's constraints.
void sonde_sql_scan_start(sonde_sql_scan *scan, const sonde_sql_plan *plan, sqlite3_value **values,
                          bool only_constants);
void sonde_sql_scan_next(sonde_sql_scan *scan);
void sonde_sql_scan_clear(sonde_sql_scan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sonde_sql_scan, sonde_sql_scan_clear)
