// The two rules about devices that stand idle. Both look at one device of one process, from its
// first operation's start to its last one's end, and count the profiler's own work as busy.
#include "analysis/rules/devices.h"
#include "analysis/rules/listing.h"
#include "analysis/rules/rules.h"
#include "core/base/error.h"
#include "core/base/intervals.h"

#define DEFAULT_GAP_NS (500 * SONDE_NS_PER_MS)
#define MILLISECOND_SHIFT 6
#define DEFAULT_THRESHOLD_PERCENT 50
#define DEFAULT_CHUNKS 30
#define MAX_CHUNKS 1000000
#define BUSY_KINDS (SONDE_DEVICE_WORK | SONDE_BIT(SONDE_KIND_OVERHEAD))

typedef struct {
    GArray *tracks;
    sonde_range window;
    sonde_track_id first_track; // Of its first operation; it supplies the ids of a row.
} device_window;

typedef struct {
    sonde_listed order;
    double in_use_percent;
    sonde_track_id track;
} idle_span;

static void clear_window(gpointer data)
{
    g_array_unref(((device_window *)data)->tracks);
}

// Overhead is the device's when it is of the same process, or of no real process of that rank.
static void add_overhead_tracks(sonde_report *report, const sonde_track *device, GArray *tracks)
{
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++) {
        const sonde_track *track = sonde_report_track(report, id);
        if (track->device || !(track->kinds & SONDE_BIT(SONDE_KIND_OVERHEAD)))
            continue;
        if (track->process == device->process ||
            (track->info.rank == device->info.rank &&
             sonde_report_track(report, track->process)->info.number <= 0))
            g_array_append_val(tracks, id);
    }
}

static GArray *find_windows(sonde_report *report, const sonde_filter *filter)
{
    GArray *windows = g_array_new(FALSE, FALSE, sizeof(device_window));
    g_array_set_clear_func(windows, clear_window);
    g_autoptr(GArray) devices = sonde_devices_with(report, filter, SONDE_DEVICE_WORK);
    for (guint i = 0; i < devices->len; i++) {
        const sonde_device_tracks *device = &g_array_index(devices, sonde_device_tracks, i);
        device_window found = {.window = SONDE_NO_TIME};
        g_autoptr(sonde_cursor) cursor =
            sonde_spans_on(report, device->tracks, (sonde_selection){.kinds = SONDE_DEVICE_WORK});
        for (const sonde_event *work; (work = sonde_cursor_next(cursor));) {
            if (work->start_ns < found.window.start_ns) {
                found.window.start_ns = work->start_ns;
                found.first_track = work->track;
            }
            found.window.end_ns = MAX(found.window.end_ns, sonde_event_end(work));
        }
        if (!found.first_track)
            continue;
        found.tracks = g_array_ref(device->tracks);
        add_overhead_tracks(report, sonde_report_track(report, device->id), found.tracks);
        g_array_append_val(windows, found);
    }
    return windows;
}

static GArray *windows_of(const sonde_request *request)
{
    static const char key[] = "device windows";
    if (!request->shared)
        return find_windows(request->report, &request->filter);
    if (!g_datalist_get_data(request->shared, key))
        g_datalist_set_data_full(request->shared, key,
                                 find_windows(request->report, &request->filter),
                                 (GDestroyNotify)g_array_unref);
    return g_array_ref(g_datalist_get_data(request->shared, key));
}

// A host thread's track may hold collectives beside its overhead; those are not the device's.
static bool keeps_busy(sonde_report *report, const sonde_event *event)
{
    return event->kind != SONDE_KIND_COLLECTIVE || sonde_report_track(report, event->track)->device;
}

static void add_span(sonde_listing *listing, const device_window *device, sonde_range span,
                     double in_use_percent)
{
    idle_span found = {.order = {span.start_ns - span.end_ns, span.start_ns},
                       .in_use_percent = in_use_percent,
                       .track = device->first_track};
    sonde_listing_add(listing, &found.order);
}

typedef struct {
    int64_t gap_ns, threshold_percent, chunks;
} idle_limits;

typedef void device_scan(sonde_listing *listing, const device_window *device, sonde_range window,
                         const idle_limits *limits);

static void find_gaps(sonde_listing *listing, const device_window *device, sonde_range window,
                      const idle_limits *limits)
{
    sonde_report *report = listing->request->report;
    g_autoptr(sonde_cursor) cursor =
        sonde_spans_on(report, device->tracks,
                       (sonde_selection){.kinds = BUSY_KINDS, .range = &window, .ordered = true});
    int64_t busy_until = window.start_ns;
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        if (!keeps_busy(report, event))
            continue;
        if (event->start_ns - busy_until > limits->gap_ns)
            add_span(listing, device, (sonde_range){busy_until, event->start_ns}, 0);
        busy_until = MAX(busy_until, sonde_event_end(event));
    }
    if (window.end_ns - busy_until > limits->gap_ns)
        add_span(listing, device, (sonde_range){busy_until, window.end_ns}, 0);
}

// Concurrent operations are summed, as the vendors' rule does. `covering` holds differences, so
// that an operation costs the same however many chunks it covers whole.
typedef struct {
    double partial_ns;
    int64_t covering;
} chunk_use;

static void spread(chunk_use *chunks, int64_t chunk_ns, int64_t from, int64_t to)
{
    int64_t first = from / chunk_ns, last = to / chunk_ns;
    chunks[first].covering++;
    chunks[first].partial_ns -= from % chunk_ns;
    chunks[last].covering--;
    chunks[last].partial_ns += to % chunk_ns;
}

static void find_low_use(sonde_listing *listing, const device_window *device, sonde_range window,
                         const idle_limits *limits)
{
    sonde_report *report = listing->request->report;
    int64_t chunk_ns = (window.end_ns - window.start_ns - 1) / limits->chunks + 1;
    g_autofree chunk_use *chunks = g_new0(chunk_use, limits->chunks + 1);
    g_autoptr(sonde_cursor) cursor = sonde_spans_on(
        report, device->tracks, (sonde_selection){.kinds = BUSY_KINDS, .range = &window});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        sonde_range part =
            sonde_range_intersect((sonde_range){event->start_ns, sonde_event_end(event)}, window);
        if (keeps_busy(report, event))
            spread(chunks, chunk_ns, part.start_ns - window.start_ns,
                   part.end_ns - window.start_ns);
    }

    sonde_range low = {window.start_ns, window.start_ns};
    double low_busy_ns = 0;
    for (int64_t i = 0, covering = 0, start = window.start_ns; start < window.end_ns; i++) {
        int64_t length = MIN(chunk_ns, window.end_ns - start);
        covering += chunks[i].covering;
        double busy_ns = (double)covering * chunk_ns + chunks[i].partial_ns;
        bool is_low = 100 * busy_ns < (double)limits->threshold_percent * length;
        start += length;
        if (is_low) {
            low.end_ns = start;
            low_busy_ns += busy_ns;
        }
        if (is_low && start < window.end_ns)
            continue;
        if (low.end_ns > low.start_ns)
            add_span(listing, device, low, 100 * low_busy_ns / (low.end_ns - low.start_ns));
        low = (sonde_range){start, start};
        low_busy_ns = 0;
    }
}

static const sonde_column gap_columns[] = {
    {"Row#", SONDE_COLUMN_ID},           {"Duration (ns)", SONDE_COLUMN_AMOUNT},
    {"Start (ns)", SONDE_COLUMN_AMOUNT}, {"PID", SONDE_COLUMN_ID},
    {"Device ID", SONDE_COLUMN_ID},      {"Context ID", SONDE_COLUMN_ID},
};

static const sonde_column use_columns[] = {
    {"Row#", SONDE_COLUMN_ID},
    {"In-Use (%)", SONDE_COLUMN_AMOUNT, 1},
    {"Duration (ns)", SONDE_COLUMN_AMOUNT},
    {"Start (ns)", SONDE_COLUMN_AMOUNT},
    {"PID", SONDE_COLUMN_ID},
    {"Device ID", SONDE_COLUMN_ID},
    {"Context ID", SONDE_COLUMN_ID},
};

static void write_span(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                       sonde_sink *sink)
{
    const sonde_report *report = listing->request->report;
    const idle_span *span = (const idle_span *)record;
    const sonde_track *track = sonde_report_track(report, span->track);
    sonde_cell cells[G_N_ELEMENTS(use_columns)], *cell = cells;
    *cell++ = SONDE_INT(number);
    if (listing->request->analysis == &sonde_gpu_time_util_rule)
        *cell++ = SONDE_REAL(span->in_use_percent);
    *cell++ = SONDE_INT(-record->negated_weight);
    *cell++ = SONDE_INT(record->start_ns);
    *cell++ = sonde_number_cell(report, track->process);
    *cell++ = sonde_number_cell(report, track->device);
    *cell = sonde_number_cell(report, track->context);
    sink->row(sink, cells);
}

static bool read_limits(const sonde_request *request, idle_limits *limits, GError **error)
{
    *limits = (idle_limits){DEFAULT_GAP_NS, DEFAULT_THRESHOLD_PERCENT, DEFAULT_CHUNKS};
    if (!sonde_request_time(request, "gap", MILLISECOND_SHIFT, &limits->gap_ns, error) ||
        !sonde_request_int(request, "threshold", &limits->threshold_percent, error) ||
        !sonde_request_int(request, "chunks", &limits->chunks, error))
        return false;
    if (limits->gap_ns < 0)
        return sonde_fail(error, SONDE_ERROR_USAGE, "%s:gap cannot be negative", request->name);
    if (limits->threshold_percent < 0 || limits->threshold_percent > 100)
        return sonde_fail(error, SONDE_ERROR_USAGE, "%s:threshold is a percentage from 0 to 100",
                          request->name);
    return (limits->chunks >= 1 && limits->chunks <= MAX_CHUNKS) ||
           sonde_fail(error, SONDE_ERROR_USAGE, "%s:chunks is a count from 1 to %d", request->name,
                      MAX_CHUNKS);
}

static bool list_idle(const sonde_request *request, device_scan *scan, sonde_table_head head,
                      sonde_sink *sink, GError **error)
{
    g_auto(sonde_listing) listing = {0};
    idle_limits limits;
    if (!sonde_listing_init(&listing, request, sizeof(idle_span), error) ||
        !read_limits(request, &limits, error))
        return false;
    g_autoptr(GArray) devices = windows_of(request);
    if (devices->len == 0)
        return sonde_skip_request(request, sink, "the report has no device work");
    for (guint i = 0; i < devices->len; i++) {
        const device_window *device = &g_array_index(devices, device_window, i);
        sonde_range window = sonde_range_intersect(device->window, listing.filter.range);
        if (window.start_ns < window.end_ns)
            scan(&listing, device, window, &limits);
    }
    return sonde_listing_show(&listing, head, write_span, sink, error);
}

static bool run_gaps(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_idle(request, find_gaps, SONDE_COLUMNS(gap_columns), sink, error);
}

static bool run_time_util(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_idle(request, find_low_use, SONDE_COLUMNS(use_columns), sink, error);
}

const sonde_analysis sonde_gpu_gaps_rule = {
    .name = "gpu_gaps",
    .aliases = (const char *const[]){"cuda_gpu_gaps", "musa_gpu_gaps", NULL},
    .title = "Device Gaps",
    .help = "Long spans in which a device does nothing\n"
            "Per process and device, between its first and last operation; the longest come "
            "first. The profiler's own work is cut out. Many short gaps do not show here: "
            "time_budget adds those up.",
    .parameters =
        (const sonde_parameter[]){
            {"gap", "List gaps longer than this: milliseconds, or with a unit; 500 by default"},
            SONDE_LISTING_PARAMETERS,
            {0},
        },
    .is_default = true,
    .run = run_gaps,
};

const sonde_analysis sonde_gpu_time_util_rule = {
    .name = "gpu_time_util",
    .aliases = (const char *const[]){"cuda_gpu_time_util", "musa_gpu_time_util", NULL},
    .title = "Low Device Utilisation",
    .help = "Spans in which a device works for a small share of the time\n"
            "The time from a device's first to its last operation is cut into equal chunks. "
            "Neighbouring chunks under the threshold make one row; the longest come first. "
            "Concurrent operations are summed, and the profiler's own work counts as use.",
    .parameters =
        (const sonde_parameter[]){
            {"threshold", "List chunks in use for less than this percentage, 50 by default"},
            {"chunks", "How many chunks to cut the time into, 30 by default"},
            SONDE_LISTING_PARAMETERS,
            {0},
        },
    .is_default = true,
    .run = run_time_util,
};
