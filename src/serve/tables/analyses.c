// The command line's own statistics, rules and diff.
#include "analysis/diagnosis/diagnosis.h"
#include "analysis/diff/diff.h"
#include "serve/http/values.h"
#include "serve/routes.h"
#include "serve/tables/output.h"

static json_t *describe_list(const sonde_analysis *const list[])
{
    json_t *descriptions = json_array();
    for (; *list; list++) {
        const sonde_analysis *analysis = *list;
        json_t *parameters = json_array();
        for (const sonde_parameter *at = analysis->parameters; at && at->key; at++)
            json_array_append_new(parameters,
                                  json_pack("{ss ss}", "key", at->key, "help", at->help));
        json_array_append_new(descriptions, json_pack("{ss ss ss so}", "name", analysis->name,
                                                      "title", analysis->title, "help",
                                                      analysis->help, "parameters", parameters));
    }
    return descriptions;
}

bool sonde_get_analyses(sonde_call *call, GError **error)
{
    return sonde_reply_json(call,
                            json_pack("{so so}", "statistics", describe_list(sonde_statistics),
                                      "rules", describe_list(sonde_rules)));
}

typedef struct {
    GPtrArray *requests;
    sonde_request settings;
} batch;

static bool run_batch(void *context, sonde_sink *sink, GError **error)
{
    const batch *self = context;
    return sonde_requests_run(self->requests, &self->settings, sink, error);
}

bool sonde_get_tables(sonde_call *call, GError **error)
{
    const char *rules = sonde_call_text(call, "rules");
    g_autoptr(GPtrArray) requests =
        sonde_requests_parse(rules ? sonde_rules : sonde_statistics,
                             rules ?: sonde_call_text(call, "statistics"), error);
    sonde_filter filter = SONDE_NO_FILTER;
    bool is_whole = !sonde_call_text(call, "start") && !sonde_call_text(call, "end");
    if (!requests || (!is_whole && !sonde_call_range(call, &filter.range, error)))
        return false;
    GData *shared_in_range = NULL;
    batch self = {requests,
                  {.report = call->report,
                   .filter = filter,
                   .shared = is_whole ? &call->document->shared : &shared_in_range}};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->document->analysis_lock);
    bool replied = sonde_reply_tables(call, run_batch, &self, error);
    g_datalist_clear(&shared_in_range);
    return replied;
}

typedef struct {
    sonde_report *before, *after;
    sonde_diff_options options;
} comparison;

static bool run_diff(void *context, sonde_sink *sink, GError **error)
{
    const comparison *self = context;
    return sonde_diff(self->before, self->after, &self->options, sink, NULL, error);
}

bool sonde_get_diff(sonde_call *call, GError **error)
{
    int64_t id = 0;
    if (!sonde_call_int(call, "after", 1, INT64_MAX, &id, error))
        return false;
    g_autoptr(sonde_document) after = sonde_session_ready_document(call, id, error);
    if (!after)
        return false;
    comparison self = {call->report, after->report, {.tables = sonde_call_text(call, "tables")}};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->document->analysis_lock);
    return sonde_reply_tables(call, run_diff, &self, error);
}

static sonde_diagnosis *whole_diagnosis(sonde_document *document, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&document->analysis_lock);
    sonde_request request = {
        .report = document->report, .filter = SONDE_NO_FILTER, .shared = &document->shared};
    return sonde_diagnosis_for(&request, error);
}

bool sonde_get_critical_path(sonde_call *call, GError **error)
{
    sonde_range range;
    int64_t slots = SONDE_DEFAULT_SLOTS;
    if (!sonde_call_range(call, &range, error) ||
        !sonde_call_int(call, "slots", 1, SONDE_MAX_SLOTS, &slots, error))
        return false;
    g_autoptr(sonde_diagnosis) diagnosis = whole_diagnosis(call->document, error);
    if (!diagnosis)
        return false;
    g_autoptr(GArray) path =
        sonde_diagnosis_path(diagnosis, range, MAX((range.end_ns - range.start_ns) / slots, 1));
    json_t *segments = json_array();
    for (guint i = 0; i < path->len; i++) {
        const sonde_path_segment *segment = &g_array_index(path, sonde_path_segment, i);
        json_array_append_new(segments, json_pack("{si so so sb}", "track", (int)segment->track,
                                                  "start", sonde_json_time(segment->range.start_ns),
                                                  "end", sonde_json_time(segment->range.end_ns),
                                                  "inferred", segment->inferred));
    }
    return sonde_reply_json(call, segments);
}
