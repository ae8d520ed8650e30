#include "analysis/stats/origins.h"

#include "core/base/intervals.h"
#include "core/base/sorter.h"

typedef struct {
    int64_t track;
    sonde_range origin, work;
} charge;

// Widens `reach` to every origin.
static bool sort_charges(const sonde_request *request, const sonde_origin_walk *walk,
                         sonde_sorter *charges, sonde_range *reach, GError **error)
{
    g_autoptr(sonde_links) links = sonde_links_of(request, error);
    if (!links || !sonde_links_rewind(links, SONDE_DEVICE_WORK, error))
        return false;
    for (const sonde_link *link; (link = sonde_links_next(links));) {
        const sonde_span_ref *origin = walk->origin_of(link);
        if (!origin->track)
            continue;
        charge item = {origin->track,
                       {origin->start_ns, origin->end_ns},
                       {link->work.start_ns, link->work.end_ns}};
        *reach = sonde_range_hull(*reach, item.origin);
        sonde_sorter_add(charges, &item);
    }
    return sonde_sorter_rewind(charges, error);
}

bool sonde_walk_origins(const sonde_request *request, const sonde_origin_walk *walk, GError **error)
{
    sonde_report *report = request->report;
    sonde_range reach = request->filter.range;
    g_autoptr(sonde_sorter) charges = sonde_sorter_new(sizeof(charge), 2, SONDE_SORTER_BUDGET);
    if (!sort_charges(request, walk, charges, &reach, error))
        return false;
    sonde_selection selection = walk->selection;
    selection.range = &reach;
    g_autoptr(sonde_nest) nest = sonde_nest_new(report, selection, walk->visitor);
    const charge *next = sonde_sorter_next(charges);
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++) {
        const sonde_track *track = sonde_report_track(report, id);
        bool is_walked = !track->device && (track->kinds & selection.kinds) &&
                         sonde_filter_has_track(&request->filter, report, id);
        for (; next && next->track == id; next = sonde_sorter_next(charges)) {
            if (!is_walked)
                continue;
            sonde_nest_advance(nest, id, next->origin.start_ns);
            walk->charge(nest, next->origin, next->work, walk->visitor.context);
        }
        if (is_walked)
            sonde_nest_finish(nest, id);
    }
    return true;
}
