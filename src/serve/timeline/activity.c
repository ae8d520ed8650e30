// How busy the tracks of a subtree are in each slot, for a collapsed row and the overview.
#include <math.h>

#include "serve/timeline/viewport.h"

// A big subtree is read more coarsely, so that it costs about as much as this many tracks.
#define FULL_DETAIL_TRACKS 32
// Ranges, waits and the like cover whole runs. They show, but must not hide the real work.
#define BACKGROUND_WEIGHT 0.12
#define BACKGROUND_KINDS                                                                       \
    (SONDE_BIT(SONDE_KIND_RANGE) | SONDE_BIT(SONDE_KIND_PYTHON) | SONDE_BIT(SONDE_KIND_SYNC) | \
     SONDE_BIT(SONDE_KIND_FRAME) | SONDE_BIT(SONDE_KIND_OVERHEAD) | SONDE_BIT(SONDE_KIND_DERIVED))

// The covered share of each slot, summed over tracks.
typedef struct {
    double *work, *background;
} coverage;

static void cover(const sonde_viewport *viewport, double *slots, sonde_range span, double density)
{
    double scale =
        (double)viewport->slots / (double)(viewport->range.end_ns - viewport->range.start_ns);
    double from = MAX((double)(span.start_ns - viewport->range.start_ns) * scale, 0);
    double to = MIN((double)(span.end_ns - viewport->range.start_ns) * scale, viewport->slots);
    if (to < from || from >= (double)viewport->slots)
        return;
    // However short the event, its slot is not empty.
    slots[(int64_t)from] += DBL_MIN;
    for (int64_t slot = (int64_t)from; (double)slot < to; slot++)
        slots[slot] += density * (MIN(to, slot + 1) - MAX(from, slot));
}

static void add_track(const sonde_viewport *viewport, sonde_track_id track, int64_t resolution_ns,
                      const coverage *into)
{
    g_autoptr(GArray) blocks = sonde_viewport_blocks(viewport, track, resolution_ns);
    int64_t covered_until_ns[2] = {INT64_MIN, INT64_MIN};
    for (guint i = 0; i < blocks->len; i++) {
        const sonde_block *block = &g_array_index(blocks, sonde_block, i);
        bool background = block->type == SONDE_COUNTER ||
                          (SONDE_BIT(block->kind) & BACKGROUND_KINDS) ||
                          (block->flags & (SONDE_FLAG_WAIT | SONDE_FLAG_DUPLICATE));
        sonde_range fresh = {MAX(block->start_ns, covered_until_ns[background]), block->end_ns};
        if (fresh.start_ns > fresh.end_ns)
            continue;
        covered_until_ns[background] = fresh.end_ns;
        cover(viewport, background ? into->background : into->work, fresh,
              (double)block->busy_ns / (double)MAX(block->end_ns - block->start_ns, 1));
    }
}

// Writes a percentage per slot.
static void put_side(sonde_viewport *viewport, const GArray *tracks, bool on_device)
{
    g_autofree double *slots = g_new0(double, 2 * viewport->slots);
    coverage sum = {slots, slots + viewport->slots};
    int64_t coarseness = MIN(tracks->len / FULL_DETAIL_TRACKS + 1, viewport->slots);
    uint32_t kinds = 0;
    for (guint i = 0; i < tracks->len; i++) {
        const sonde_track *track = sonde_report_track(viewport->document->report,
                                                      g_array_index(tracks, sonde_track_id, i));
        if ((track->device != 0) == on_device) {
            add_track(viewport, track->id, viewport->resolution_ns * coarseness, &sum);
            kinds |= track->kinds;
        }
    }
    g_string_append_printf(viewport->text, "\"%s\":[", on_device ? "device" : "host");
    // A device that only has ranges open, or counters sampled, is idle.
    double weight = on_device && (kinds & SONDE_DEVICE_WORK) ? 0 : BACKGROUND_WEIGHT;
    for (int64_t slot = 0; kinds && slot < viewport->slots; slot++) {
        double level = MAX(sum.work[slot], weight * MIN(sum.background[slot], 1));
        sonde_viewport_put(viewport, (int64_t)ceil(100 * MIN(level, 1)));
    }
    sonde_viewport_close(viewport, ']');
}

void sonde_viewport_activity(sonde_viewport *viewport, sonde_track_id root)
{
    g_autoptr(GArray) tracks = g_array_new(FALSE, FALSE, sizeof(sonde_track_id));
    sonde_document_add_tree(viewport->document, root, tracks);
    put_side(viewport, tracks, false);
    g_string_append_c(viewport->text, ',');
    put_side(viewport, tracks, true);
}
