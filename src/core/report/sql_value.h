// An argument as a value of SQLite. Only layers that link SQLite may include this.
#pragma once

#include <sqlite3.h>

#include "core/report/event.h"

static inline int sonde_sql_bind(sqlite3_stmt *statement, int parameter, const sonde_arg *arg)
{
    if (sonde_value_is_integer(arg->type))
        return sqlite3_bind_int64(statement, parameter, arg->integer);
    if (sonde_value_is_text(arg->type))
        return sqlite3_bind_text(statement, parameter, arg->text.data, (int)arg->text.length,
                                 SQLITE_TRANSIENT);
    return arg->type == SONDE_VALUE_REAL ? sqlite3_bind_double(statement, parameter, arg->real)
                                         : sqlite3_bind_null(statement, parameter);
}
