// SQLite's virtual table interface: plans how a table is read, by a scan or through a lookup.
#include "analysis/sql/virtual.h"

#include "analysis/sql/lookup.h"

// Plans are made for a large report, whatever the size of this one.
#define ASSUMED_ROWS 1e7
#define ONE_BOUND_SHARE 0.3
#define TWO_BOUNDS_SHARE 1e-4
#define SEARCH_COST 10
// A short IN list or outer table is quicker to scan for than to build a lookup for.
#define SCANS_BEFORE_LOOKUP 4

typedef struct {
    const sonde_sql_table *table;
    sonde_report *report;
} module_data;

// It outlives cursors, which a correlated subquery opens again for every outer row.
typedef struct {
    sonde_sql_plan *plan;
    bool wants_lookup;
    int scan_count;
    sonde_sql_lookup *lookup;
} access_path;

typedef struct {
    sqlite3_vtab base;
    module_data data;
    GPtrArray *paths; // access_path, by SQLite's idxNum.
} virtual_table;

typedef struct {
    sqlite3_vtab_cursor base;
    sonde_sql_scan scan;
    const sonde_sql_lookup *lookup;
    sqlite3_stmt *found; // Takes the place of the scan, unless it is NULL.
    bool found_row;
} virtual_cursor;

static void free_path(gpointer pointer)
{
    access_path *path = pointer;
    sonde_sql_lookup_free(path->lookup);
    g_free(path->plan);
    g_free(path);
}

static int connect_table(sqlite3 *connection, void *data, int argc, const char *const *argv,
                         sqlite3_vtab **result, char **message)
{
    const sonde_sql_table *table = ((module_data *)data)->table;
    g_autoptr(GString) sql = g_string_new("CREATE TABLE x (");
    for (int i = 0; i < table->column_count; i++) {
        sonde_sql_column column = table->column(i);
        // The type "HIDDEN" alone would make text that looks like a number into one.
        g_string_append_printf(sql, "%s\"%s\" %s%s", i ? ", " : "", column.name,
                               *column.type ? column.type : "BLOB",
                               column.is_hidden ? " HIDDEN" : "");
    }
    int status = sqlite3_declare_vtab(connection, g_string_append_c(sql, ')')->str);
    if (status != SQLITE_OK)
        return status;
    virtual_table *self = g_new0(virtual_table, 1);
    self->data = *(module_data *)data;
    self->paths = g_ptr_array_new_with_free_func(free_path);
    *result = &self->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
    g_ptr_array_unref(((virtual_table *)base)->paths);
    g_free(base);
    return SQLITE_OK;
}

static bool is_usable(sqlite3_index_info *info, int i)
{
    const struct sqlite3_index_constraint *each = &info->aConstraint[i];
    return each->usable && each->iColumn >= 0 &&
           (each->op == SQLITE_INDEX_CONSTRAINT_EQ || each->op == SQLITE_INDEX_CONSTRAINT_GT ||
            each->op == SQLITE_INDEX_CONSTRAINT_GE || each->op == SQLITE_INDEX_CONSTRAINT_LT ||
            each->op == SQLITE_INDEX_CONSTRAINT_LE) &&
           sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") == 0;
}

static sonde_sql_plan *make_plan(const module_data *data, sqlite3_index_info *info)
{
    sonde_sql_plan *plan = g_malloc(sizeof *plan + info->nConstraint * sizeof *plan->constraints);
    *plan = (sonde_sql_plan){data->table, data->report, info->colUsed};
    for (int i = 0; i < info->nConstraint; i++) {
        sqlite3_value *constant;
        if (!is_usable(info, i))
            continue;
        plan->constraints[plan->constraint_count++] =
            (sonde_sql_constraint){info->aConstraint[i].iColumn, info->aConstraint[i].op,
                                   sqlite3_vtab_rhs_value(info, i, &constant) == SQLITE_OK};
        info->aConstraintUsage[i].argvIndex = plan->constraint_count;
    }
    return plan;
}

static double share_of(const sonde_sql_plan *plan, int number)
{
    sonde_sql_constraint each = plan->constraints[number];
    if (each.operation == SQLITE_INDEX_CONSTRAINT_EQ)
        return plan->table->column(each.column).share;
    for (int i = 0; i < number; i++) {
        sonde_sql_constraint other = plan->constraints[i];
        if (sonde_sql_bounded_column(other) == sonde_sql_bounded_column(each) &&
            other.operation != SQLITE_INDEX_CONSTRAINT_EQ && !other.is_constant &&
            !each.is_constant && sonde_sql_is_upper_bound(other) != sonde_sql_is_upper_bound(each))
            return TWO_BOUNDS_SHARE / ONE_BOUND_SHARE;
    }
    return ONE_BOUND_SHARE;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    virtual_table *self = (virtual_table *)base;
    access_path *path = g_new0(access_path, 1);
    const sonde_sql_plan *plan = path->plan = make_plan(&self->data, info);
    double rows = ASSUMED_ROWS, rows_read = ASSUMED_ROWS;
    bool has_id = false;
    for (int i = 0; i < plan->constraint_count; i++) {
        sonde_sql_constraint each = plan->constraints[i];
        bool can_skip = sonde_sql_can_skip(plan->table, each);
        rows *= share_of(plan, i);
        rows_read *= can_skip || !each.is_constant ? share_of(plan, i) : 1;
        has_id |= can_skip && each.column == SONDE_SQL_ID;
        path->wants_lookup |= !each.is_constant;
    }
    path->wants_lookup &= !has_id;
    info->estimatedRows = MAX(rows, 1);
    info->estimatedCost = 1 + rows_read + (path->wants_lookup ? SEARCH_COST : 0);
    info->idxNum = self->paths->len;
    g_ptr_array_add(self->paths, path);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    *result = g_malloc0(sizeof(virtual_cursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    sonde_sql_scan_clear(&((virtual_cursor *)base)->scan);
    g_free(base);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    virtual_cursor *cursor = (virtual_cursor *)base;
    if (!cursor->found) {
        sonde_sql_scan_next(&cursor->scan);
        return SQLITE_OK;
    }
    int status = sqlite3_step(cursor->found);
    cursor->found_row = status == SQLITE_ROW;
    return status == SQLITE_ROW || status == SQLITE_DONE ? SQLITE_OK : status;
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *unused, int count,
                  sqlite3_value **values)
{
    virtual_cursor *cursor = (virtual_cursor *)base;
    access_path *path = ((virtual_table *)base->pVtab)->paths->pdata[number];
    cursor->found = NULL;
    if (!path->wants_lookup || (!path->lookup && path->scan_count++ < SCANS_BEFORE_LOOKUP)) {
        sonde_sql_scan_start(&cursor->scan, path->plan, values, false);
        return SQLITE_OK;
    }
    g_autoptr(GError) error = NULL;
    if (!path->lookup && !(path->lookup = sonde_sql_lookup_new(path->plan, values, &error))) {
        base->pVtab->zErrMsg = sqlite3_mprintf("%s", error->message);
        return SQLITE_IOERR;
    }
    cursor->lookup = path->lookup;
    cursor->found = sonde_sql_lookup_search(path->lookup, values);
    return next_row(base);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    const virtual_cursor *cursor = (virtual_cursor *)base;
    return cursor->found ? !cursor->found_row : !cursor->scan.row.event;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    virtual_cursor *cursor = (virtual_cursor *)base;
    if (cursor->found)
        sqlite3_result_value(
            context,
            sqlite3_column_value(cursor->found, sonde_sql_lookup_place(cursor->lookup, column)));
    else
        sonde_sql_return(context, cursor->scan.table->value(&cursor->scan.row, column));
    return SQLITE_OK;
}

// SQLite tells rows apart by this when it joins the results of the branches of an OR.
static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    virtual_cursor *cursor = (virtual_cursor *)base;
    uint64_t event = cursor->found ? (uint64_t)sqlite3_column_int64(cursor->found, 0)
                                   : cursor->scan.row.event->id;
    uint64_t arg =
        cursor->found ? (uint64_t)sqlite3_column_int64(cursor->found, 1) : cursor->scan.row.arg;
    bool has_row_per_arg = ((virtual_table *)base->pVtab)->data.table->has_row_per_arg;
    *rowid = has_row_per_arg ? event * SONDE_MAX_ARGS + arg : event;
    return SQLITE_OK;
}

int sonde_sql_add_virtual_table(sqlite3 *connection, const sonde_sql_table *table,
                                sonde_report *report)
{
    // Without xCreate, the module is itself a table of its name.
    static const sqlite3_module module = {
        .xConnect = connect_table,
        .xBestIndex = best_index,
        .xDisconnect = disconnect_table,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = filter,
        .xNext = next_row,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_rowid,
    };
    return sqlite3_create_module_v2(connection, table->name, &module,
                                    g_memdup2(&(module_data){table, report}, sizeof(module_data)),
                                    g_free);
}
