// The time from each launch to its kernel, and the device work of each step.
#include "analysis/links/links.h"
#include "analysis/stats/sheet.h"
#include "analysis/stats/statistics.h"
#include "core/base/intervals.h"

enum {
    KEY_KERNEL,
    KEY_CALL,
    KEY_THREAD,
    KEY_DEVICE,
    KEY_WORDS
};

enum {
    SERIES_TOTAL,
    SERIES_CALL,
    SERIES_QUEUE,
    SERIES_KERNEL,
    SERIES_COUNT
};

static void add_execution(sonde_sheet *sheet, const sonde_link *link)
{
    const sonde_span_ref *call = &link->launch, *kernel = &link->work;
    int64_t key[KEY_WORDS] = {sonde_label_of_linked_kernel(sheet->labels, link),
                              sonde_label_of_call(sheet->labels, call->name_id), call->track,
                              sonde_report_track(sheet->request->report, kernel->track)->device};
    sonde_tally *tally = sheet->tally;
    uint32_t group = sonde_tally_group(tally, key);
    sonde_tally_add(tally, group, SERIES_TOTAL, MAX(call->end_ns, kernel->end_ns) - call->start_ns);
    sonde_tally_add(tally, group, SERIES_CALL, sonde_span_ref_ns(call));
    if (kernel->start_ns > call->end_ns)
        sonde_tally_add(tally, group, SERIES_QUEUE, kernel->start_ns - call->end_ns);
    sonde_tally_add(tally, group, SERIES_KERNEL, sonde_span_ref_ns(kernel));
}

static int64_t kernel_total(const sonde_sheet *sheet, uint32_t group)
{
    return sonde_tally_figures(sheet->tally, group)[SERIES_KERNEL].total;
}

static void fill_execution(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells)
{
    const sonde_report *report = sheet->request->report;
    const int64_t *key = sonde_tally_key(sheet->tally, group);
    const sonde_figures *figures = sonde_tally_figures(sheet->tally, group);
    *cells++ = sonde_track_number(report, sonde_report_track(report, key[KEY_THREAD])->process);
    *cells++ = sonde_track_number(report, key[KEY_THREAD]);
    *cells++ = sonde_track_number(report, key[KEY_DEVICE]);
    *cells++ = SONDE_INT(figures[SERIES_KERNEL].count);
    *cells++ = SONDE_INT(figures[SERIES_QUEUE].count);
    for (size_t series = 0; series < SERIES_COUNT; series++)
        cells = sonde_fill_spread(cells, &figures[series]);
    *cells++ = sonde_sheet_label(sheet, group, KEY_CALL);
    *cells = sonde_sheet_label(sheet, group, KEY_KERNEL);
}

static bool run_kern_exec_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {
        SONDE_ID_COLUMN("PID", SONDE_MINOR),
        SONDE_ID_COLUMN("TID", SONDE_USEFUL),
        SONDE_ID_COLUMN("DevId", SONDE_USEFUL),
        SONDE_AMOUNT_COLUMN("Count", 0),
        SONDE_AMOUNT_COLUMN("QCount", SONDE_MINOR),
        SONDE_SPREAD_COLUMNS("T"),
        SONDE_SPREAD_COLUMNS("A"),
        SONDE_SPREAD_COLUMNS("Q"),
        SONDE_SPREAD_COLUMNS("K"),
        SONDE_TEXT_COLUMN("API Name", SONDE_USEFUL),
        SONDE_NAME_COLUMN("Kernel Name"),
    };
    g_autoptr(sonde_links) links = sonde_links_of(request, error);
    if (!links || !sonde_links_rewind(links, SONDE_BIT(SONDE_KIND_KERNEL), error))
        return false;
    g_auto(sonde_sheet) sheet = sonde_sheet_new(
        request, (sonde_sheet_shape){.labels = 2, .numbers = 2, .series = SERIES_COUNT});
    int64_t unlinked = 0;
    for (const sonde_link *link; (link = sonde_links_next(links));) {
        if (link->launch.track)
            add_execution(&sheet, link);
        else
            unlinked++;
    }
    sonde_sheet_form form = {SONDE_COLUMNS(columns), .fill = fill_execution, .weight = kernel_total,
                             .subject = "kernels with a launch call"};
    if (!sonde_sheet_show(&sheet, &form, sink, error))
        return false;
    sonde_remark(sink, "Kernels left out because the trace lacks their launch call", unlinked);
    return true;
}

const sonde_analysis sonde_kern_exec_sum = {
    .name = "kern_exec_sum",
    .aliases = SONDE_ALIASES("cuda_kern_exec_sum", "musa_kern_exec_sum"),
    .title = "Kernel Launch and Execution Summary",
    .help = "Each kernel's launch call (A), wait in the queue (Q) and run (K).\n"
            "Q runs from the end of the call to the start of the kernel; QCount says how often "
            "it was positive, and only those count. T runs from the start of the call until both "
            "have ended.",
    .parameters = SONDE_PARAMETERS(SONDE_KERNEL_NAME_PARAMETERS, SONDE_RANGE_NAME_PARAMETER),
    .is_default = true,
    .run = run_kern_exec_sum,
};

typedef struct {
    int64_t operations, kernel_ns, communication_ns, memory_ns, busy_ns;
    sonde_range projection;
} step_work;

// Work arrives in order of its start, so what ends after the projection's end is new busy time.
static void add_step_work(step_work *step, const sonde_span_ref *work)
{
    int64_t duration_ns = sonde_span_ref_ns(work);
    if (step->operations++ == 0)
        step->projection = (sonde_range){work->start_ns, work->start_ns};
    step->busy_ns += sonde_range_length(
        (sonde_range){MAX(work->start_ns, step->projection.end_ns), work->end_ns});
    step->projection.end_ns = MAX(step->projection.end_ns, work->end_ns);
    if (work->kind == SONDE_KIND_KERNEL || work->kind == SONDE_KIND_GRAPH)
        sonde_accumulate(&step->kernel_ns, duration_ns);
    if (work->kind == SONDE_KIND_COPY || work->kind == SONDE_KIND_MEMSET)
        sonde_accumulate(&step->memory_ns, duration_ns);
    if (sonde_is_communication(work->kind, work->flags))
        sonde_accumulate(&step->communication_ns, duration_ns);
}

static void show_steps(const sonde_request *request, const GArray *steps, const step_work *works,
                       sonde_sink *sink)
{
    static const sonde_column columns[] = {
        SONDE_ID_COLUMN("Step", 0),
        SONDE_ID_COLUMN("Rank", SONDE_USEFUL),
        SONDE_ID_COLUMN("PID", SONDE_RARELY_READ),
        SONDE_AMOUNT_COLUMN("Start (ns)", SONDE_MINOR),
        SONDE_AMOUNT_COLUMN("Duration (ns)", 0),
        SONDE_AMOUNT_COLUMN("GPU Ops", 0),
        SONDE_AMOUNT_COLUMN("Proj Time (ns)", SONDE_MINOR),
        SONDE_AMOUNT_COLUMN("Busy (ns)", 0),
        SONDE_AMOUNT_COLUMN("Kernels (ns)", 0),
        SONDE_AMOUNT_COLUMN("Communication (ns)", SONDE_USEFUL),
        SONDE_AMOUNT_COLUMN("Memory Ops (ns)", SONDE_USEFUL),
        {"Name", SONDE_COLUMN_NAME, 0, SONDE_RARELY_READ},
    };
    sonde_table_head head = {request->name, request->analysis->title, columns,
                             G_N_ELEMENTS(columns)};
    sink->begin(sink, &head);
    for (guint i = 0; i < steps->len; i++) {
        const sonde_step *step = &g_array_index(steps, sonde_step, i);
        const step_work *work = &works[i];
        int32_t rank = sonde_report_track(request->report, step->span.track)->info.rank;
        const sonde_cell cells[G_N_ELEMENTS(columns)] = {
            SONDE_INT(step->number),
            rank == SONDE_NO_RANK ? SONDE_EMPTY : SONDE_INT(rank),
            sonde_track_number(request->report, step->process),
            SONDE_INT(step->span.start_ns),
            SONDE_INT(sonde_span_ref_ns(&step->span)),
            SONDE_INT(work->operations),
            SONDE_INT(sonde_range_length(work->projection)),
            SONDE_INT(work->busy_ns),
            SONDE_INT(work->kernel_ns),
            SONDE_INT(work->communication_ns),
            SONDE_INT(work->memory_ns),
            SONDE_TEXT(sonde_report_name(request->report, step->span.name_id)),
        };
        sink->row(sink, cells);
    }
    sink->end(sink);
}

// Far cheaper than the join.
static bool has_steps(const sonde_request *request)
{
    g_autoptr(sonde_cursor) cursor =
        sonde_spans_of(request, SONDE_ON_HOSTS, SONDE_BIT(SONDE_KIND_RANGE), SONDE_ARGS_NONE);
    for (const sonde_event *range; (range = sonde_cursor_next(cursor));) {
        if (range->action == SONDE_ACTION_STEP)
            return true;
    }
    return false;
}

static bool run_step_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    if (!has_steps(request))
        return sonde_skip_for_lack(request, sink, "steps (ranges such as ProfilerStep#1)");
    g_autoptr(sonde_links) links = sonde_links_of(request, error);
    if (!links || !sonde_links_rewind(links, SONDE_DEVICE_WORK, error))
        return false;
    const GArray *steps = sonde_links_steps(links);
    g_autofree step_work *works = g_new0(step_work, steps->len);
    int64_t outside = 0;
    for (const sonde_link *link; (link = sonde_links_next(links));) {
        if (link->step != SONDE_NO_STEP)
            add_step_work(&works[link->step], &link->work);
        else
            outside++;
    }
    show_steps(request, steps, works, sink);
    sonde_remark(sink, "Device operations launched outside these steps", outside);
    return true;
}

const sonde_analysis sonde_step_sum = {
    .name = "step_sum",
    .title = "Step Summary",
    .help = "Each step's duration on the host, and the device work that it launched.\n"
            "Proj Time runs from the first start of that work to its last end, and Busy is the "
            "part in which any of it ran. The other times are plain sums; an NCCL kernel counts "
            "under both Kernels and Communication.",
    .run = run_step_sum,
};
