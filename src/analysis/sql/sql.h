// Read-only SQL over a report. docs/sql.md describes the tables.
#pragma once

#include "core/report/reader.h"
#include "core/table/table.h"

// Gives the sink one table, "sql", with the rows of one statement.
bool sonde_sql_query(sonde_report *report, const char *query, sonde_sink *sink, GError **error);

// Gives the sink one table, "schema", with a row for each column of each table and view.
bool sonde_sql_schema(sonde_sink *sink, GError **error);
