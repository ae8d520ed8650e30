#include "formats/export/trace_event/arrows.h"

#include "core/base/sorter.h"

typedef struct {
    int64_t process, correlation, is_work; // The sort key: a launch comes before its work.
    sonde_arrow_end end;
} linked_span;

#define KEY_COUNT 3

struct sonde_arrows {
    sonde_report *report;
    bool *wants_arrows; // By process: it has a device, and no arrows of its own that end there.
    sonde_sorter *spans;
    linked_span launch;
};

sonde_arrows *sonde_arrows_new(sonde_report *report)
{
    uint32_t count = sonde_report_track_count(report);
    sonde_arrows *arrows = g_new(sonde_arrows, 1);
    *arrows = (sonde_arrows){
        .report = report,
        .wants_arrows = g_new0(bool, count + 1),
        .spans = sonde_sorter_new(sizeof(linked_span), KEY_COUNT, SONDE_SORTER_BUDGET),
        .launch.process = -1,
    };
    for (sonde_track_id id = 1; id <= count; id++) {
        const sonde_track *track = sonde_report_track(report, id);
        arrows->wants_arrows[track->process] |= track->device != 0;
    }
    for (sonde_track_id id = 1; id <= count; id++) {
        const sonde_track *track = sonde_report_track(report, id);
        if (track->device && (track->types & SONDE_BIT(SONDE_FLOW)))
            arrows->wants_arrows[track->process] = false;
    }
    return arrows;
}

void sonde_arrows_free(sonde_arrows *arrows)
{
    if (!arrows)
        return;
    sonde_sorter_free(arrows->spans);
    g_free(arrows->wants_arrows);
    g_free(arrows);
}

void sonde_arrows_add(sonde_arrows *arrows, const sonde_event *span, sonde_arrow_end end)
{
    const sonde_track *track = sonde_report_track(arrows->report, span->track);
    if (!arrows->wants_arrows[track->process] || (span->flags & SONDE_FLAG_DUPLICATE) ||
        (track->device && !(SONDE_BIT(span->kind) & SONDE_DEVICE_WORK)))
        return;
    const sonde_arg *correlation = sonde_event_arg(span, SONDE_ARG_CORRELATION);
    if (correlation && sonde_value_is_integer(correlation->type))
        sonde_sorter_add(arrows->spans, &(linked_span){track->process, correlation->integer,
                                                       track->device != 0, end});
}

bool sonde_arrows_join(sonde_arrows *arrows, GError **error)
{
    return sonde_sorter_rewind(arrows->spans, error);
}

bool sonde_arrows_next(sonde_arrows *arrows, sonde_arrow_end *from, sonde_arrow_end *to)
{
    for (const linked_span *span; (span = sonde_sorter_next(arrows->spans));) {
        if (!span->is_work) {
            arrows->launch = *span;
        } else if (span->process == arrows->launch.process &&
                   span->correlation == arrows->launch.correlation) {
            *from = arrows->launch.end;
            *to = span->end;
            return true;
        }
    }
    return false;
}
