// How far to trust a report: what its producer noted, and what reading it has found.
#include "core/report/reader_private.h"

void sonde_report_verify(sonde_report *report)
{
    g_auto(sonde_bytes) payload = {0};
    for (uint32_t number = 0; number < report->chunk_count; number++) {
        sonde_record_type type;
        if (!sonde_record_read(report->fd, sonde_report_node(report, number)->events_offset, &type,
                               &payload))
            g_atomic_int_set(&report->is_damaged[number], true);
    }
}

static void add_reading_problems(sonde_report *report, json_t *problems)
{
    if (!report->contents.has_end)
        sonde_problems_add(problems, SONDE_PROBLEM_INCOMPLETE, "report_cut", 0,
                           "the report has no end: it is still being written, its writer was "
                           "stopped, or the file was cut");
    if (report->contents.has_damage)
        sonde_problems_add(problems, SONDE_PROBLEM_INCOMPLETE, "report_damaged", 0,
                           "damaged parts of the report were skipped");
    uint64_t lost = 0;
    for (uint32_t number = 0; number < report->chunk_count; number++) {
        if (g_atomic_int_get(&report->is_damaged[number]))
            lost += sonde_report_node(report, number)->head.count;
    }
    if (lost > 0)
        sonde_problems_add(problems, SONDE_PROBLEM_LOST, "chunks_damaged", lost,
                           "damaged chunks of the report were skipped");
}

static sonde_problem_kind kind_of(const json_t *problem)
{
    const char *name = json_string_value(json_object_get(problem, "kind"));
    for (int kind = 0; kind < SONDE_PROBLEM_KIND_COUNT; kind++) {
        if (g_strcmp0(name, sonde_problem_kind_names[kind]) == 0)
            return kind;
    }
    return SONDE_PROBLEM_WARNING;
}

static char *describe(sonde_problem_kind kind, int64_t count, const char *message)
{
    sonde_short_text number = sonde_format_count(count);
    const char *plural = count == 1 ? "" : "s";
    if (kind == SONDE_PROBLEM_LOST)
        return g_strdup_printf("%s (%s event%s lost)", message, number.text, plural);
    if (kind == SONDE_PROBLEM_REPAIRED)
        return g_strdup_printf("%s (%s repair%s)", message, number.text, plural);
    if (kind == SONDE_PROBLEM_INCOMPLETE)
        return g_strdup_printf("incomplete: %s", message);
    return count > 1 ? g_strdup_printf("%s (%s times)", message, number.text) : g_strdup(message);
}

sonde_trust *sonde_report_trust(sonde_report *report)
{
    sonde_trust *trust = g_new0(sonde_trust, 1);
    trust->problems = json_deep_copy(report->contents.problems);
    add_reading_problems(report, trust->problems);
    trust->complete = !json_object_get(trust->problems, "chunks_damaged");

    g_autoptr(GStrvBuilder) warnings = g_strv_builder_new();
    const char *cause;
    json_t *problem;
    json_object_foreach (trust->problems, cause, problem) {
        sonde_problem_kind kind = kind_of(problem);
        int64_t count = MAX(json_integer_value(json_object_get(problem, "count")), 0);
        const char *message = json_string_value(json_object_get(problem, "message"));
        trust->complete &= kind != SONDE_PROBLEM_INCOMPLETE;
        trust->lost += kind == SONDE_PROBLEM_LOST ? count : 0;
        trust->repaired += kind == SONDE_PROBLEM_REPAIRED ? count : 0;
        g_autofree char *line = describe(kind, count, message ? message : cause);
        g_strv_builder_add(warnings, line);
    }
    trust->warnings = g_strv_builder_end(warnings);
    return trust;
}

void sonde_trust_free(sonde_trust *trust)
{
    if (!trust)
        return;
    json_decref(trust->problems);
    g_strfreev(trust->warnings);
    g_free(trust);
}
