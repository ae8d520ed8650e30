#pragma once

#include "analysis/sql/columns.h"

// Adds the table to the connection. `report` may be NULL if no rows will be read.
int sonde_sql_add_virtual_table(sqlite3 *connection, const sonde_sql_table *table,
                                sonde_report *report);
