// Count, total and mean per name, and the utilisation, of some tracks in a time range.
#include "serve/http/values.h"
#include "serve/routes.h"
#include "serve/timeline/event.h"

#define MAX_NAMES 5000

typedef struct {
    int64_t count, total_ns, least_ns, most_ns;
    uint64_t longest; // An event's id.
    uint32_t name_id;
    uint8_t kind;
} name_total;

typedef struct {
    sonde_range range;
    GArray *names; // Of name_total, by name id.
    int64_t count, total_ns;
    int64_t busy_ns, busy_until_ns, longest_gap_ns;
} totals;

static int64_t saturating_sum(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static void add_to_name(totals *sum, const sonde_event *event)
{
    if (event->name_id >= sum->names->len)
        g_array_set_size(sum->names, event->name_id + 1);
    name_total *name = &g_array_index(sum->names, name_total, event->name_id);
    if (name->count++ == 0)
        *name = (name_total){1, 0, INT64_MAX, -1, 0, event->name_id, event->kind};
    name->total_ns = saturating_sum(name->total_ns, event->duration_ns);
    name->least_ns = MIN(name->least_ns, event->duration_ns);
    if (event->duration_ns > name->most_ns) {
        name->most_ns = event->duration_ns;
        name->longest = event->id;
    }
    sum->count++;
    sum->total_ns = saturating_sum(sum->total_ns, event->duration_ns);
}

static void add_to_busy(totals *sum, int64_t start_ns, int64_t end_ns)
{
    end_ns = MIN(end_ns, sum->range.end_ns);
    sum->longest_gap_ns = MAX(sum->longest_gap_ns, start_ns - sum->busy_until_ns);
    sum->busy_ns += MAX(end_ns - MAX(start_ns, sum->busy_until_ns), 0);
    sum->busy_until_ns = MAX(sum->busy_until_ns, end_ns);
}

// On a device only real work counts, as in the time budget. Elsewhere anything but a wait does.
static bool is_busy(const sonde_event *event, bool only_device_work)
{
    if (only_device_work)
        return (SONDE_BIT(event->kind) & SONDE_DEVICE_WORK) &&
               !(event->flags & SONDE_FLAG_DUPLICATE);
    return event->type == SONDE_SPAN && !(event->flags & SONDE_FLAG_WAIT);
}

static bool is_device_at_work(const sonde_report *report, const GArray *tracks)
{
    uint32_t kinds = 0;
    for (guint i = 0; i < tracks->len; i++) {
        const sonde_track *track =
            sonde_report_track(report, g_array_index(tracks, sonde_track_id, i));
        if (!track->device)
            return false;
        kinds |= track->kinds;
    }
    return kinds & SONDE_DEVICE_WORK;
}

static int by_total(const void *left, const void *right)
{
    const name_total *a = left, *b = right;
    if (a->total_ns != b->total_ns)
        return a->total_ns < b->total_ns ? 1 : -1;
    return (a->count < b->count) - (a->count > b->count);
}

static json_t *describe_names(sonde_report *report, GArray *names, int64_t *distinct)
{
    g_array_sort(names, by_total);
    json_t *rows = json_array();
    for (*distinct = 0; *distinct < names->len; ++*distinct) {
        const name_total *name = &g_array_index(names, name_total, *distinct);
        if (name->count == 0)
            break;
        if (*distinct < MAX_NAMES)
            json_array_append_new(
                rows,
                json_pack("{so ss sI so so so sI}", "name",
                          sonde_json_string(sonde_report_name(report, name->name_id)), "kind",
                          sonde_kind_names[name->kind], "count", (json_int_t)name->count, "total",
                          sonde_json_time(name->total_ns), "least", sonde_json_time(name->least_ns),
                          "most", sonde_json_time(name->most_ns), "longest",
                          (json_int_t)name->longest));
    }
    return rows;
}

bool sonde_get_totals(sonde_call *call, GError **error)
{
    g_autoptr(GArray) names = g_array_new(FALSE, TRUE, sizeof(name_total));
    totals sum = {.names = names};
    g_autoptr(GArray) tracks = sonde_call_scope(call, error);
    if (!tracks || !sonde_call_range(call, &sum.range, error))
        return false;
    sum.busy_until_ns = sum.range.start_ns;
    bool only_device_work = is_device_at_work(call->report, tracks);
    sonde_selection selection = {.types = SONDE_DRAWN_TYPES,
                                 .tracks = (sonde_track_id *)tracks->data,
                                 .track_count = tracks->len,
                                 .range = &sum.range,
                                 .ordered = true};
    g_autoptr(sonde_cursor) cursor = sonde_cursor_new(call->report, &selection);
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        if (sonde_call_abandoned(call, error))
            return false;
        add_to_name(&sum, event);
        if (is_busy(event, only_device_work))
            add_to_busy(&sum, event->start_ns, sonde_event_end(event));
    }
    add_to_busy(&sum, sum.range.end_ns, sum.range.end_ns);

    int64_t distinct;
    json_t *rows = describe_names(call->report, names, &distinct);
    return sonde_reply_json(call, json_pack("{sI so so so sI so}", "count", (json_int_t)sum.count,
                                            "total", sonde_json_time(sum.total_ns), "busy",
                                            sonde_json_time(sum.busy_ns), "longest_gap",
                                            sonde_json_time(sum.longest_gap_ns), "name_count",
                                            (json_int_t)distinct, "names", rows));
}
