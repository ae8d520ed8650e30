// All tables and views: the virtual ones, and small ones that are filled at once.
#pragma once

#include <sqlite3.h>

#include "core/report/reader.h"

// Without a report the tables are only described. Returns an SQLite status.
int sonde_sql_create_schema(sqlite3 *connection, sonde_report *report);

// What a column of a table or a view holds.
const char *sonde_sql_column_help(const char *table, const char *column);
