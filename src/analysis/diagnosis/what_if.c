#include "analysis/diagnosis/what_if.h"

#include "analysis/diagnosis/scenario.h"
#include "analysis/diagnosis/steady.h"
#include "core/base/error.h"

#define TIMES_BUDGET ((size_t)32 << 20)
// Slowing things down must not overflow.
#define LATEST_NS (INT64_MAX / 2)

typedef struct {
    sonde_report *report;
    sonde_scenario *scenario;
    const sonde_change *by_activity[SONDE_DOING_COUNT];
    const sonde_graph *graph;
    sonde_range steady;
    sonde_paged *times; // By node.
    int64_t *side_ns;   // By track: when what was moved to the side is done.
    int64_t end_ns;
} replay;

static bool is_changed_span(uint32_t name_id, void *context)
{
    replay *self = context;
    return sonde_change_of_name(self->scenario, self->report, name_id) != NULL;
}

static int64_t new_time(const replay *self, sonde_node_id id)
{
    return id ? *(const int64_t *)sonde_paged_at(self->times, id) : INT64_MIN;
}

static int64_t scaled(int64_t duration_ns, double scale)
{
    return (int64_t)MIN((double)duration_ns * scale, (double)(LATEST_NS - 1024));
}

// Whether the node still waits for its cause.
static bool keeps_cause(const sonde_node *node, const sonde_change *change)
{
    if (!change || change->name || node->on_device)
        return true;
    if (node->activity == SONDE_DOING_BLOCKING_COPY)
        return change->type == SONDE_CHANGE_SCALE;
    return node->activity != SONDE_DOING_LOCK || change->scale > 0;
}

static int64_t run_on_side(replay *self, const sonde_node *node, sonde_change_type type,
                           int64_t ready_ns, int64_t own_ns)
{
    int64_t *side_ns = &self->side_ns[node->track];
    if (type == SONDE_CHANGE_RUN_AHEAD) {
        *side_ns = MIN(*side_ns + own_ns, LATEST_NS);
        return MAX(ready_ns, *side_ns);
    }
    *side_ns = MIN(MAX(*side_ns, ready_ns) + own_ns, LATEST_NS);
    self->end_ns = MAX(self->end_ns, *side_ns);
    return ready_ns;
}

static int64_t replay_node(replay *self, const sonde_node *node)
{
    const sonde_change *change = sonde_change_of_name(self->scenario, self->report, node->name_id);
    if (!change)
        change = self->by_activity[node->activity];
    int64_t was_ready_ns = MAX(sonde_graph_time(self->graph, node->previous),
                               sonde_graph_time(self->graph, node->cause));
    int64_t own_ns = node->time_ns - MAX(was_ready_ns, self->steady.start_ns);
    int64_t ready_ns = MAX(new_time(self, node->previous), self->steady.start_ns);
    if (keeps_cause(node, change))
        ready_ns = MAX(ready_ns, new_time(self, node->cause));
    if (!change)
        return ready_ns + own_ns;
    switch (change->type) {
    case SONDE_CHANGE_SCALE:
        return ready_ns + scaled(own_ns, change->scale);
    case SONDE_CHANGE_UNBLOCK:
        return ready_ns + (node->on_device ? own_ns : 0);
    default:
        return run_on_side(self, node, change->type, ready_ns, own_ns);
    }
}

static void replay_graph(replay *self, sonde_node_id last)
{
    for (sonde_node_id id = 0; id < sonde_paged_count(self->graph->nodes); id++) {
        const sonde_node node = sonde_graph_node(self->graph, id);
        int64_t time_ns = node.time_ns;
        if (id && time_ns > self->steady.start_ns && time_ns <= self->steady.end_ns) {
            time_ns = replay_node(self, &node);
            time_ns = MIN(time_ns, LATEST_NS);
            if (node.is_milestone || id == last)
                self->end_ns = MAX(self->end_ns, time_ns);
        }
        *(int64_t *)sonde_paged_append(self->times) = time_ns;
    }
}

static bool check_names(const replay *self, GError **error)
{
    for (guint i = 0; i < self->scenario->changes->len; i++) {
        const sonde_change *change = &g_array_index(self->scenario->changes, sonde_change, i);
        if (change->name && !change->has_matched)
            return sonde_fail(error, SONDE_ERROR_USAGE,
                              "--what-if: no kernel or span in %s is named '%s'; "
                              "'-r critical_path' lists names, and * is a wildcard",
                              sonde_report_label(self->report), change->name);
    }
    return true;
}

bool sonde_predict(sonde_report *report, const sonde_filter *filter, sonde_scenario *scenario,
                   sonde_prediction *prediction, GError **error)
{
    replay self = {report, scenario};
    for (guint i = 0; i < scenario->changes->len; i++) {
        const sonde_change *change = &g_array_index(scenario->changes, sonde_change, i);
        for (size_t activity = 0; activity < SONDE_DOING_COUNT; activity++) {
            if (change->activities & SONDE_BIT(activity))
                self.by_activity[activity] = change;
        }
    }
    g_autoptr(sonde_graph) graph = sonde_graph_new(report, filter, is_changed_span, &self, error);
    if (!graph)
        return false;
    g_auto(sonde_steady) steady = sonde_steady_find(graph);
    g_autoptr(sonde_paged) times = sonde_paged_new(sizeof(int64_t), TIMES_BUDGET);
    g_autofree int64_t *side_ns = g_new(int64_t, sonde_report_track_count(report) + 1);
    for (sonde_track_id id = 0; id <= sonde_report_track_count(report); id++)
        side_ns[id] = steady.range.start_ns;
    self.graph = graph;
    self.steady = steady.range;
    self.times = times;
    self.side_ns = side_ns;
    self.end_ns = steady.range.start_ns;
    replay_graph(&self, steady.last);
    *prediction =
        (sonde_prediction){sonde_range_length(graph->run), sonde_range_length(steady.range),
                           steady.range.end_ns - self.end_ns};
    return sonde_graph_check(graph, error) && sonde_paged_check(times, error) &&
           check_names(&self, error);
}

bool sonde_what_if_show(sonde_report *report, const sonde_filter *filter,
                        const GPtrArray *scenarios, sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {
        {"Change", SONDE_COLUMN_NAME},
        {"Steady (ns)", SONDE_COLUMN_AMOUNT},
        {"Predicted Steady (ns)", SONDE_COLUMN_AMOUNT},
        {"Speed-up", SONDE_COLUMN_AMOUNT, 3},
        {"Gain (ns)", SONDE_COLUMN_AMOUNT},
        {"Run (ns)", SONDE_COLUMN_AMOUNT},
        {"Predicted Run (ns)", SONDE_COLUMN_AMOUNT},
    };
    g_autofree sonde_prediction *predictions = g_new(sonde_prediction, scenarios->len);
    for (guint i = 0; i < scenarios->len; i++) {
        if (!sonde_predict(report, filter, scenarios->pdata[i], &predictions[i], error))
            return false;
    }
    const sonde_table_head head = {"what_if", "What If", columns, G_N_ELEMENTS(columns)};
    sink->begin(sink, &head);
    for (guint i = 0; i < scenarios->len; i++) {
        const sonde_prediction *row = &predictions[i];
        int64_t predicted_ns = row->steady_ns - row->gain_ns;
        const sonde_cell cells[] = {
            SONDE_TEXT(((const sonde_scenario *)scenarios->pdata[i])->text),
            SONDE_INT(row->steady_ns),
            SONDE_INT(predicted_ns),
            predicted_ns ? SONDE_REAL((double)row->steady_ns / (double)predicted_ns) : SONDE_EMPTY,
            SONDE_INT(row->gain_ns),
            SONDE_INT(row->run_ns),
            SONDE_INT(row->run_ns - row->gain_ns),
        };
        sink->row(sink, cells);
    }
    sink->end(sink);
    return true;
}
