#include "analysis/sql/lookup.h"

#include "core/base/error.h"
#include "core/report/sql_value.h"

// The event's id, the argument's number, the start, and the reach.
#define LEADING_COLUMNS 4
#define REACH_STEP_BITS 3
#define NONE (-1)

struct sonde_sql_lookup {
    const sonde_sql_plan *plan;
    sqlite3 *scratch;
    sqlite3_stmt *search;
    int places[SONDE_SQL_EVENT_COLUMNS]; // 0 for a column that is not used.
};

static const char *operation_text(int operation)
{
    switch (operation) {
    case SQLITE_INDEX_CONSTRAINT_GT:
        return ">";
    case SQLITE_INDEX_CONSTRAINT_GE:
        return ">=";
    case SQLITE_INDEX_CONSTRAINT_LT:
        return "<";
    case SQLITE_INDEX_CONSTRAINT_LE:
        return "<=";
    default:
        return "=";
    }
}

// The columns keep their types, so that values compare as they do in the query.
static bool create_table(sonde_sql_lookup *lookup, sqlite3_stmt **insert)
{
    const sonde_sql_table *table = lookup->plan->table;
    g_autoptr(GString) create =
        g_string_new("PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384;"
                     "BEGIN; CREATE TABLE copied (event, arg, start INTEGER, reach INTEGER");
    g_autoptr(GString) fill = g_string_new("INSERT INTO copied VALUES (?, ?, ?, ?");
    for (int column = 0, place = LEADING_COLUMNS; column < table->column_count; column++) {
        if (!sonde_sql_is_used(lookup->plan->used, column))
            continue;
        lookup->places[column] = place++;
        g_string_append_printf(create, ", c%d %s", column, table->column(column).type);
        g_string_append(fill, ", ?");
    }
    return !sqlite3_exec(lookup->scratch, g_string_append_c(create, ')')->str, NULL, NULL, NULL) &&
           !sqlite3_prepare_v2(lookup->scratch, g_string_append_c(fill, ')')->str, -1, insert,
                               NULL);
}

// A comparison with NULL never holds.
static bool can_match(const sonde_sql_plan *plan, const sonde_sql_row *row)
{
    for (int i = 0; i < plan->constraint_count; i++) {
        if (plan->table->value(row, plan->constraints[i].column).type == SONDE_VALUE_NULL)
            return false;
    }
    return true;
}

// A duration rounded up to one of a few values. Among the spans of one reach, those that end after
// a time start at most that long before it, which turns a bound on the end into one on the start.
static int64_t reach_of(int64_t duration_ns)
{
    int64_t reach_ns = SONDE_NS_PER_US;
    while (reach_ns < duration_ns && reach_ns <= INT64_MAX >> REACH_STEP_BITS)
        reach_ns <<= REACH_STEP_BITS;
    return reach_ns < duration_ns ? INT64_MAX : reach_ns;
}

static bool copy_rows(sonde_sql_lookup *lookup, sqlite3_stmt *insert, sqlite3_value **values)
{
    const sonde_sql_plan *plan = lookup->plan;
    g_auto(sonde_sql_scan) scan = {0};
    for (sonde_sql_scan_start(&scan, plan, values, true); scan.row.event;
         sonde_sql_scan_next(&scan)) {
        if (!can_match(plan, &scan.row))
            continue;
        sqlite3_bind_int64(insert, 1, scan.row.event->id);
        sqlite3_bind_int64(insert, 2, scan.row.arg);
        sqlite3_bind_int64(insert, 3, scan.row.event->start_ns);
        sqlite3_bind_int64(insert, 4, reach_of(scan.row.event->duration_ns));
        for (int column = 0; column < plan->table->column_count; column++) {
            if (!lookup->places[column])
                continue;
            sonde_arg value = plan->table->value(&scan.row, column);
            sonde_sql_bind(insert, lookup->places[column] + 1, &value);
        }
        sqlite3_step(insert);
        if (sqlite3_reset(insert) != SQLITE_OK)
            return false;
    }
    return true;
}

// The range that the index searches. The bounds are numbers of constraints, or NONE.
typedef struct {
    int column, lower, upper;
} key_range;

static key_range range_on(const sonde_sql_plan *plan, int column)
{
    key_range range = {column, NONE, NONE};
    for (int i = 0; i < plan->constraint_count; i++) {
        sonde_sql_constraint each = plan->constraints[i];
        int *bound = sonde_sql_is_upper_bound(each) ? &range.upper : &range.lower;
        if (each.operation != SQLITE_INDEX_CONSTRAINT_EQ && !each.is_constant &&
            sonde_sql_bounded_column(each) == column && (*bound == NONE || each.column == column))
            *bound = i;
    }
    return range;
}

static int count_bounds(key_range range)
{
    return (range.lower != NONE) + (range.upper != NONE);
}

// An index can search one range, and one with both bounds is the narrowest.
static key_range best_range(const sonde_sql_plan *plan)
{
    key_range best = {NONE, NONE, NONE};
    for (int i = 0; i < plan->constraint_count; i++) {
        key_range range = range_on(plan, sonde_sql_bounded_column(plan->constraints[i]));
        best = count_bounds(range) > count_bounds(best) ? range : best;
    }
    return best;
}

static void add_time_range(const sonde_sql_plan *plan, key_range range, GString *index,
                           GString *search)
{
    if (range.lower != NONE && plan->constraints[range.lower].column == SONDE_SQL_END) {
        g_string_append(
            index,
            "reach, start); CREATE TABLE reaches AS SELECT DISTINCT reach AS longest FROM copied");
        g_string_prepend(search, "reaches CROSS JOIN ");
        g_string_append_printf(search, " AND reach = longest AND start >= ?%d - longest",
                               range.lower + 1);
    } else {
        g_string_append(index, "start)");
        if (range.lower != NONE)
            g_string_append_printf(search, " AND start >= ?%d", range.lower + 1);
    }
    if (range.upper != NONE)
        g_string_append_printf(search, " AND start <= ?%d", range.upper + 1);
}

static bool prepare_search(sonde_sql_lookup *lookup)
{
    const sonde_sql_plan *plan = lookup->plan;
    g_autoptr(GString) index = g_string_new("CREATE INDEX by_key ON copied (");
    g_autoptr(GString) search = g_string_new("copied INDEXED BY by_key WHERE 1");
    for (int i = 0; i < plan->constraint_count; i++) {
        sonde_sql_constraint each = plan->constraints[i];
        if (each.operation == SQLITE_INDEX_CONSTRAINT_EQ)
            g_string_append_printf(index, "c%d,", each.column);
        g_string_append_printf(search, " AND c%d %s ?%d", each.column,
                               operation_text(each.operation), i + 1);
    }
    key_range range = best_range(plan);
    if (range.column == NONE)
        g_string_append(g_string_truncate(index, index->len - 1), ")");
    else if (range.column == SONDE_SQL_START && plan->table == &sonde_sql_events)
        add_time_range(plan, range, index, search);
    else
        g_string_append_printf(index, "c%d)", range.column);
    g_string_prepend(search, "SELECT copied.* FROM ");
    return !sqlite3_exec(lookup->scratch, index->str, NULL, NULL, NULL) &&
           !sqlite3_prepare_v2(lookup->scratch, search->str, -1, &lookup->search, NULL);
}

sonde_sql_lookup *sonde_sql_lookup_new(const sonde_sql_plan *plan, sqlite3_value **values,
                                       GError **error)
{
    g_autoptr(sonde_sql_lookup) lookup = g_new0(sonde_sql_lookup, 1);
    lookup->plan = plan;
    sqlite3_stmt *insert = NULL;
    // A database without a name is a scratch file, which is written only when the cache is full.
    bool is_ready =
        !sqlite3_open_v2("", &lookup->scratch, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) &&
        create_table(lookup, &insert) && copy_rows(lookup, insert, values) &&
        prepare_search(lookup);
    if (!is_ready)
        sonde_fail(error, SONDE_ERROR_SYSTEM,
                   "cannot index %s in a scratch file: %s; check $TMPDIR", plan->table->name,
                   sqlite3_errmsg(lookup->scratch));
    sqlite3_finalize(insert);
    return is_ready ? g_steal_pointer(&lookup) : NULL;
}

void sonde_sql_lookup_free(sonde_sql_lookup *lookup)
{
    if (!lookup)
        return;
    sqlite3_finalize(lookup->search);
    sqlite3_close(lookup->scratch);
    g_free(lookup);
}

sqlite3_stmt *sonde_sql_lookup_search(sonde_sql_lookup *lookup, sqlite3_value **values)
{
    sqlite3_reset(lookup->search);
    for (int i = 0; i < lookup->plan->constraint_count; i++)
        sqlite3_bind_value(lookup->search, i + 1, values[i]);
    return lookup->search;
}

int sonde_sql_lookup_place(const sonde_sql_lookup *lookup, int column)
{
    return lookup->places[column];
}
