// A counter's values, with the one in force when the range begins and the scale of the whole track.
#include <math.h>

#include "serve/timeline/viewport.h"

#define COARSE_SLOTS 64

static GArray *summarise_coarsely(sonde_report *report, sonde_track_id track, sonde_range range)
{
    return sonde_report_summarise(report, track, range,
                                  MAX((range.end_ns - range.start_ns) / COARSE_SLOTS, 1));
}

// Looks ever closer at the one block that reaches past `time_ns`. NAN if there is no earlier value.
static double value_before(sonde_report *report, const sonde_track *track, int64_t time_ns)
{
    double value = NAN;
    for (int64_t from_ns = track->extent.start_ns; from_ns < time_ns;) {
        g_autoptr(GArray) blocks =
            summarise_coarsely(report, track->id, (sonde_range){from_ns, time_ns});
        int64_t next_ns = time_ns;
        for (guint i = 0; i < blocks->len; i++) {
            const sonde_block *block = &g_array_index(blocks, sonde_block, i);
            if (block->end_ns < time_ns)
                value = block->last;
            else if (block->start_ns > from_ns)
                next_ns = MIN(next_ns, block->start_ns);
        }
        from_ns = next_ns;
    }
    return value;
}

static void put_real(sonde_viewport *viewport, double value)
{
    if (fabs(value) < (double)INT64_MAX && value == trunc(value))
        sonde_viewport_put(viewport, (int64_t)value);
    else if (isfinite(value))
        g_string_append_printf(viewport->text, "%.12g,", value);
    else
        g_string_append(viewport->text, "null,");
}

static void put_scale(sonde_viewport *viewport, const sonde_track *track)
{
    g_autoptr(GArray) blocks = summarise_coarsely(viewport->document->report, track->id,
                                                  sonde_document_extent(viewport->document));
    double low = 0, high = 0;
    for (guint i = 0; i < blocks->len; i++) {
        const sonde_block *block = &g_array_index(blocks, sonde_block, i);
        low = isfinite(block->low) ? MIN(low, block->low) : low;
        high = isfinite(block->high) ? MAX(high, block->high) : high;
    }
    g_string_append(viewport->text, "\"low\":");
    put_real(viewport, low);
    g_string_append(viewport->text, "\"high\":");
    put_real(viewport, high);
}

void sonde_viewport_counter(sonde_viewport *viewport, sonde_track_id id)
{
    sonde_report *report = viewport->document->report;
    const sonde_track *track = sonde_report_track(report, id);
    put_scale(viewport, track);
    g_string_append(viewport->text, "\"before\":");
    put_real(viewport, value_before(report, track, viewport->range.start_ns));

    g_autoptr(GArray) blocks = sonde_viewport_blocks(viewport, id, viewport->resolution_ns);
    g_string_append(viewport->text, "\"values\":[");
    for (guint i = 0; i < blocks->len; i++) {
        const sonde_block *block = &g_array_index(blocks, sonde_block, i);
        sonde_viewport_put(viewport, block->start_ns - viewport->range.start_ns);
        sonde_viewport_put(viewport, block->end_ns - block->start_ns);
        put_real(viewport, block->low);
        put_real(viewport, block->high);
        put_real(viewport, block->last);
    }
    sonde_viewport_close(viewport, ']');
}
