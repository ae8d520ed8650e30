#include "core/table/findings.h"

const char *const sonde_severity_names[SONDE_SEVERITY_COUNT] = {"note", "warning", "error"};

static const sonde_column columns[SONDE_FINDING_COLUMN_COUNT] = {
    {"Rule", SONDE_COLUMN_TEXT},         {"Severity", SONDE_COLUMN_TEXT},
    {"Where", SONDE_COLUMN_NAME},        {"Summary", SONDE_COLUMN_PROSE},
    {"Fix", SONDE_COLUMN_PROSE},         {"Recoverable (ns)", SONDE_COLUMN_AMOUNT},
    {"Start (ns)", SONDE_COLUMN_AMOUNT}, {"End (ns)", SONDE_COLUMN_AMOUNT},
};

static void clear_finding(gpointer data)
{
    sonde_finding *finding = data;
    g_free(finding->where);
    g_free(finding->summary);
    g_free(finding->fix);
}

GArray *sonde_findings_new(void)
{
    GArray *findings = g_array_new(FALSE, TRUE, sizeof(sonde_finding));
    g_array_set_clear_func(findings, clear_finding);
    return findings;
}

static int by_recoverable(gconstpointer first, gconstpointer second)
{
    const sonde_finding *a = first, *b = second;
    return (a->recoverable_ns < b->recoverable_ns) - (a->recoverable_ns > b->recoverable_ns);
}

void sonde_findings_rank(GArray *findings)
{
    g_array_sort(findings, by_recoverable);
}

void sonde_findings_show(const GArray *findings, const char *name, bool about_performance,
                         sonde_sink *sink)
{
    const sonde_table_head head = {
        .name = name,
        .title = "Findings",
        .columns = columns,
        .column_count = about_performance ? SONDE_FINDING_COLUMN_COUNT : SONDE_FINDING_RECOVERABLE,
    };
    sink->begin(sink, &head);
    for (guint i = 0; i < findings->len; i++) {
        const sonde_finding *finding = &g_array_index(findings, sonde_finding, i);
        const sonde_cell cells[SONDE_FINDING_COLUMN_COUNT] = {
            SONDE_TEXT(finding->rule),          SONDE_TEXT(sonde_severity_names[finding->severity]),
            SONDE_TEXT(finding->where),         SONDE_TEXT(finding->summary),
            SONDE_TEXT(finding->fix),           SONDE_INT(finding->recoverable_ns),
            SONDE_INT(finding->range.start_ns), SONDE_INT(finding->range.end_ns),
        };
        sink->row(sink, cells);
    }
    sink->end(sink);
}

bool sonde_is_findings_table(const sonde_table_head *head)
{
    for (size_t i = 0; i < SONDE_FINDING_RECOVERABLE; i++) {
        if (i >= head->column_count || !g_str_equal(head->columns[i].title, columns[i].title))
            return false;
    }
    return true;
}
