// Any span by name, whatever made it.
#include "analysis/links/nest.h"
#include "analysis/stats/sheet.h"
#include "analysis/stats/statistics.h"

typedef struct {
    sonde_sheet sheet;
    uint16_t unwanted_flags;
    int64_t async_left_out, unfinished_left_out;
} span_table;

static void add_span(span_table *table, const sonde_span_ref *span, int64_t self_ns)
{
    if (span->flags & table->unwanted_flags & SONDE_FLAG_ASYNC) {
        table->async_left_out++;
    } else if (span->flags & table->unwanted_flags) {
        table->unfinished_left_out++;
    } else {
        sonde_tally *tally = table->sheet.tally;
        uint32_t group = sonde_tally_group(tally, &(int64_t){span->name_id});
        sonde_tally_add(tally, group, 0, sonde_span_ref_ns(span));
        sonde_accumulate(sonde_tally_sums(tally, group), self_ns);
    }
}

static void close_span(void *closed, void *parent, void *table)
{
    const sonde_frame *frame = closed;
    add_span(table, &frame->span, frame->self_ns);
}

static void add_nested_spans(span_table *table)
{
    const sonde_request *request = table->sheet.request;
    g_autoptr(sonde_nest) nest = sonde_nest_new(
        request->report,
        (sonde_selection){.without_flags = SONDE_FLAG_ASYNC, .range = &request->filter.range},
        (sonde_nest_visitor){.close = close_span, .context = table});
    for (sonde_track_id id = 1; id <= sonde_report_track_count(request->report); id++) {
        if ((sonde_report_track(request->report, id)->types & SONDE_BIT(SONDE_SPAN)) &&
            sonde_filter_has_track(&request->filter, request->report, id))
            sonde_nest_finish(nest, id);
    }
}

// These hold no other span, and lie in none.
static void add_async_spans(span_table *table)
{
    const sonde_request *request = table->sheet.request;
    g_autoptr(sonde_cursor) cursor = sonde_filter_cursor(
        &request->filter, request->report, (sonde_selection){.types = SONDE_BIT(SONDE_SPAN)});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        if (event->flags & SONDE_FLAG_ASYNC) {
            sonde_span_ref span = sonde_span_ref_of(event);
            add_span(table, &span, event->duration_ns);
        }
    }
}

static int64_t self_time(const sonde_sheet *sheet, uint32_t group)
{
    return *sonde_tally_sums(sheet->tally, group);
}

static void fill_span(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells)
{
    const sonde_figures *figures = sonde_tally_figures(sheet->tally, group);
    bool by_self = sonde_request_has(sheet->request, "self");
    *cells++ = sonde_sheet_share(sheet, by_self ? self_time(sheet, group) : figures->total);
    *cells++ = SONDE_INT(figures->total);
    *cells++ = SONDE_INT(self_time(sheet, group));
    *cells++ = SONDE_INT(figures->count);
    *sonde_fill_spread(cells, figures) = sonde_sheet_label(sheet, group, 0);
}

static bool run_span_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {
        SONDE_AMOUNT_COLUMN("Time (%)", 0),
        SONDE_AMOUNT_COLUMN("Total Time (ns)", 0),
        SONDE_AMOUNT_COLUMN("Self Time (ns)", 0),
        SONDE_AMOUNT_COLUMN("Instances", 0),
        SONDE_SPREAD_COLUMNS(""),
        SONDE_NAME_COLUMN("Name"),
    };
    span_table table = {
        .sheet = sonde_sheet_new(request, (sonde_sheet_shape){.labels = 1, .series = 1, .sums = 1}),
        .unwanted_flags = (sonde_request_has(request, "async") ? 0 : SONDE_FLAG_ASYNC) |
                          (sonde_request_has(request, "unfinished") ? 0 : SONDE_FLAG_UNFINISHED),
    };
    add_nested_spans(&table);
    add_async_spans(&table);
    sonde_sheet_form form = {SONDE_COLUMNS(columns), .fill = fill_span,
                             .weight = sonde_request_has(request, "self") ? self_time : NULL,
                             .subject = "complete spans"};
    bool ok = sonde_sheet_show(&table.sheet, &form, sink, error);
    sonde_sheet_clear(&table.sheet);
    if (ok) {
        sonde_remark(sink, "Asynchronous spans left out (span_sum:async adds them)",
                     table.async_left_out);
        sonde_remark(sink, "Spans left out as they never ended (span_sum:unfinished adds them)",
                     table.unfinished_left_out);
    }
    return ok;
}

const sonde_analysis sonde_span_sum = {
    .name = "span_sum",
    .title = "Span Summary",
    .help = "Every span by name, with its self time; it suits any trace.\n"
            "Self Time leaves out the spans inside, on the same track. Rows that a profiler "
            "derived from others are listed too, so the total is not an amount of work.",
    .parameters = SONDE_PARAMETERS(
        {"self", "Order the rows, and take Time (%), by self time"},
        {"async", "Add asynchronous spans and start/end ranges, all of whose time is their own"},
        {"unfinished", "Add the spans that were still open, up to the end of the trace"}),
    .run = run_span_sum,
};
