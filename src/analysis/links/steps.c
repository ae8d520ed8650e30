// The iterations of each process.
#include "analysis/links/links.h"

static int by_process_and_start(const void *first, const void *second)
{
    const sonde_step *a = first, *b = second;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->span.start_ns != b->span.start_ns)
        return a->span.start_ns < b->span.start_ns ? -1 : 1;
    return (a->span.end_ns < b->span.end_ns) - (a->span.end_ns > b->span.end_ns);
}

static GArray *read_steps(sonde_report *report, const sonde_filter *filter)
{
    // Over all time, so that a step has the same number whatever the filter.
    sonde_filter ranks = {.range = SONDE_ALL_TIME, .ranks = filter->ranks};
    g_autoptr(sonde_cursor) cursor =
        sonde_filter_cursor(&ranks, report,
                            (sonde_selection){.types = SONDE_BIT(SONDE_SPAN),
                                              .kinds = SONDE_BIT(SONDE_KIND_RANGE),
                                              .without_flags = SONDE_FLAG_DUPLICATE,
                                              .args = SONDE_ARGS_CANONICAL});
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(sonde_step));
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        if (event->action != SONDE_ACTION_STEP)
            continue;
        const sonde_track *track = sonde_report_track(report, event->track);
        sonde_step step = {sonde_span_ref_of(event), track->process,
                           sonde_event_int(event, SONDE_ARG_STEP, SONDE_NO_ID)};
        if (!track->device)
            g_array_append_val(steps, step);
    }
    g_array_sort(steps, by_process_and_start);
    return steps;
}

GArray *sonde_steps_find(sonde_report *report, const sonde_filter *filter)
{
    GArray *steps = read_steps(report, filter);
    guint kept = 0;
    sonde_step outer = {0};
    int64_t place = 0;
    for (guint i = 0; i < steps->len; i++) {
        sonde_step step = g_array_index(steps, sonde_step, i);
        bool is_first = i == 0 || step.process != outer.process;
        if (!is_first && step.span.end_ns <= outer.span.end_ns)
            continue;
        place = is_first ? 0 : place + 1;
        outer = step;
        if (step.number == SONDE_NO_ID)
            step.number = place;
        if (step.span.start_ns < filter->range.end_ns && step.span.end_ns > filter->range.start_ns)
            g_array_index(steps, sonde_step, kept++) = step;
    }
    return g_array_set_size(steps, kept);
}

int32_t sonde_steps_at(const GArray *steps, sonde_track_id process, int64_t time_ns)
{
    // Finds the first step that comes after this moment.
    guint low = 0, high = steps->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        const sonde_step *step = &g_array_index(steps, sonde_step, middle);
        if (step->process < process || (step->process == process && step->span.start_ns <= time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    const sonde_step *before = low ? &g_array_index(steps, sonde_step, low - 1) : NULL;
    return before && before->process == process && time_ns < before->span.end_ns ? (int32_t)low - 1
                                                                                 : SONDE_NO_STEP;
}
