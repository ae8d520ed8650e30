// SQLite makes no index on a virtual table, so a join would read it once per outer row. A lookup
// copies the columns that the query uses into an indexed scratch database instead, once.
#pragma once

#include "analysis/sql/scan.h"

typedef struct sonde_sql_lookup sonde_sql_lookup;

// Borrows the plan. Of `values`, only the constant ones are used.
sonde_sql_lookup *sonde_sql_lookup_new(const sonde_sql_plan *plan, sqlite3_value **values,
                                       GError **error);
void sonde_sql_lookup_free(sonde_sql_lookup *lookup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_sql_lookup, sonde_sql_lookup_free)

// The rows that may meet the constraints, to be stepped through before the next search.
sqlite3_stmt *sonde_sql_lookup_search(sonde_sql_lookup *lookup, sqlite3_value **values);
// Where those rows have a column of the table. Their first two columns are the event's id and the
// number of the argument.
int sonde_sql_lookup_place(const sonde_sql_lookup *lookup, int column);
