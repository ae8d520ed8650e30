#include "analysis/sql/scan.h"

// A real is rounded by less than this when it becomes a time.
#define REAL_TIME_MARGIN_NS 2048

static bool is_track_column(int column)
{
    return column >= SONDE_SQL_TRACK && column <= SONDE_SQL_STREAM;
}

bool sonde_sql_can_skip(const sonde_sql_table *table, sonde_sql_constraint constraint)
{
    int column = constraint.column;
    bool is_equality = constraint.operation == SQLITE_INDEX_CONSTRAINT_EQ;
    if (table->has_row_per_arg)
        return is_equality && column == SONDE_SQL_ID;
    return column == SONDE_SQL_START || column == SONDE_SQL_END ||
           (is_equality && (column <= SONDE_SQL_KIND || is_track_column(column)));
}

static sonde_args_wanted args_wanted(const sonde_sql_plan *plan)
{
    if (plan->table->has_row_per_arg || sonde_sql_is_used(plan->used, SONDE_SQL_ARGS))
        return SONDE_ARGS_ALL;
    return plan->used >> SONDE_SQL_FIRST_MEANING ? SONDE_ARGS_CANONICAL : SONDE_ARGS_NONE;
}

// The bit after the last one stands for a name that is not in the list.
static uint32_t mask_of(const char *const names[], int count, sqlite3_value *value)
{
    const char *name = (const char *)sqlite3_value_text(value);
    int found = 0;
    while (found < count && g_strcmp0(names[found], name) != 0)
        found++;
    return SONDE_BIT(found);
}

// An event that starts or ends within a range overlaps that range, widened a little.
static void narrow_range(sonde_range *range, int operation, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
        return;
    int64_t time_ns = sqlite3_value_int64(value), bound_ns;
    int64_t margin_ns = type == SQLITE_FLOAT ? REAL_TIME_MARGIN_NS : 1;
    if (operation != SQLITE_INDEX_CONSTRAINT_LT && operation != SQLITE_INDEX_CONSTRAINT_LE &&
        !__builtin_sub_overflow(time_ns, margin_ns, &bound_ns))
        range->start_ns = MAX(range->start_ns, bound_ns);
    if (operation != SQLITE_INDEX_CONSTRAINT_GT && operation != SQLITE_INDEX_CONSTRAINT_GE &&
        !__builtin_add_overflow(time_ns, margin_ns, &bound_ns))
        range->end_ns = MIN(range->end_ns, bound_ns);
}

// Keeps those of `tracks` (NULL is all) that have this number in this column.
static GArray *narrow_tracks(GArray *tracks, const sonde_report *report, int column, int64_t number)
{
    guint count = tracks ? tracks->len : sonde_report_track_count(report);
    GArray *kept = g_array_sized_new(false, false, sizeof(sonde_track_id), 1);
    for (guint i = 0; i < count; i++) {
        sonde_track_id id = tracks ? g_array_index(tracks, sonde_track_id, i) : i + 1;
        sonde_arg value = sonde_sql_track_value(report, id, column);
        if (value.type == SONDE_VALUE_INT && value.integer == number)
            g_array_append_val(kept, id);
    }
    if (tracks)
        g_array_unref(tracks);
    return kept;
}

static sonde_cursor *open_cursor(const sonde_sql_plan *plan, sqlite3_value **values,
                                 bool only_constants)
{
    sonde_range range = SONDE_ALL_TIME;
    sonde_selection selection = {.range = &range, .args = args_wanted(plan)};
    g_autoptr(GArray) tracks = NULL;
    for (int i = 0; i < plan->constraint_count; i++) {
        sonde_sql_constraint each = plan->constraints[i];
        if (!sonde_sql_can_skip(plan->table, each) || (only_constants && !each.is_constant))
            continue;
        if (each.column == SONDE_SQL_ID)
            return sonde_cursor_at(plan->report, sqlite3_value_int64(values[i]), selection.args);
        if (each.column == SONDE_SQL_TYPE)
            selection.types = mask_of(sonde_type_names, SONDE_TYPE_COUNT, values[i]);
        else if (each.column == SONDE_SQL_KIND)
            selection.kinds = mask_of(sonde_kind_names, SONDE_KIND_COUNT, values[i]);
        else if (!is_track_column(each.column))
            narrow_range(&range, each.operation, values[i]);
        else if (sqlite3_value_type(values[i]) == SQLITE_INTEGER)
            tracks =
                narrow_tracks(tracks, plan->report, each.column, sqlite3_value_int64(values[i]));
    }
    // A span may start before one time and end after a later one.
    if (range.start_ns >= range.end_ns)
        range.start_ns = range.end_ns - 1;
    selection.tracks = tracks ? (const sonde_track_id *)tracks->data : NULL;
    selection.track_count = tracks ? tracks->len : 0;
    return sonde_cursor_new(plan->report, &selection);
}

static void next_event(sonde_sql_scan *scan)
{
    scan->row.arg = 0;
    do
        scan->row.event = sonde_cursor_next(scan->cursor);
    while (scan->row.event && scan->table->has_row_per_arg && scan->row.event->arg_count == 0);
}

void sonde_sql_scan_start(sonde_sql_scan *scan, const sonde_sql_plan *plan, sqlite3_value **values,
                          bool only_constants)
{
    sonde_cursor_free(scan->cursor);
    scan->table = plan->table;
    scan->cursor = open_cursor(plan, values, only_constants);
    scan->row.report = plan->report;
    if (!scan->row.text)
        scan->row.text = g_string_new("");
    next_event(scan);
}

void sonde_sql_scan_next(sonde_sql_scan *scan)
{
    if (!scan->table->has_row_per_arg || ++scan->row.arg == scan->row.event->arg_count)
        next_event(scan);
}

void sonde_sql_scan_clear(sonde_sql_scan *scan)
{
    sonde_cursor_free(scan->cursor);
    if (scan->row.text)
        g_string_free(scan->row.text, true);
}
