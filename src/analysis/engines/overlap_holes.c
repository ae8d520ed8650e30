// The spans in which a device communicates while no kernel computes.
#include "analysis/engines/engines.h"
#include "analysis/rules/devices.h"
#include "analysis/rules/listing.h"

#define KINDS \
    (SONDE_BIT(SONDE_KIND_KERNEL) | SONDE_BIT(SONDE_KIND_GRAPH) | SONDE_BIT(SONDE_KIND_COLLECTIVE))
#define NO_NAME UINT32_MAX

typedef struct {
    sonde_listed order;
    int64_t longest_part_ns;
    uint32_t collective, before, after; // Name ids. The first has the longest part of the hole.
    sonde_track_id device;
} hole;

typedef struct {
    int64_t until_ns;
    uint32_t name; // Of the operation that ends last.
} coverage;

typedef struct {
    sonde_listing *listing;
    sonde_track_id device;
    int64_t now_ns;
    coverage compute, communication;
    hole open; // Unless its weight is 0.
} sweep;

static int64_t hole_end(const hole *found)
{
    return found->order.start_ns - found->order.negated_weight;
}

static void close_hole(sweep *state, uint32_t next_kernel)
{
    state->open.after = next_kernel;
    if (state->open.order.negated_weight)
        sonde_listing_add(state->listing, &state->open.order);
    state->open = (hole){0};
}

// Nothing starts between the sweep's time and `time_ns`, so what is exposed there is one piece.
static void advance(sweep *state, int64_t time_ns)
{
    int64_t from = MAX(state->now_ns, state->compute.until_ns);
    int64_t to = MIN(time_ns, state->communication.until_ns);
    state->now_ns = MAX(state->now_ns, time_ns);
    if (from >= to)
        return;
    if (!state->open.order.negated_weight || hole_end(&state->open) != from) {
        close_hole(state, NO_NAME);
        state->open =
            (hole){.order.start_ns = from, .before = state->compute.name, .device = state->device};
    }
    state->open.order.negated_weight -= to - from;
    if (to - from > state->open.longest_part_ns) {
        state->open.longest_part_ns = to - from;
        state->open.collective = state->communication.name;
    }
}

// Returns whether the device communicates at all.
static bool find_holes(sonde_listing *listing, const sonde_device_tracks *device)
{
    sonde_range range = listing->filter.range;
    sweep state = {.listing = listing,
                   .device = device->id,
                   .now_ns = range.start_ns,
                   .compute = {INT64_MIN, NO_NAME},
                   .communication = {INT64_MIN, NO_NAME}};
    g_autoptr(sonde_cursor) cursor =
        sonde_spans_on(listing->request->report, device->tracks,
                       (sonde_selection){.kinds = KINDS, .range = &range, .ordered = true});
    for (const sonde_event *work; (work = sonde_cursor_next(cursor));) {
        bool communicates =
            work->kind == SONDE_KIND_COLLECTIVE || (work->flags & SONDE_FLAG_COMMUNICATION);
        if (work->duration_ns == 0)
            continue;
        advance(&state, work->start_ns);
        if (!communicates)
            close_hole(&state, work->name_id);
        coverage *covered = communicates ? &state.communication : &state.compute;
        if (sonde_event_end(work) > covered->until_ns)
            *covered = (coverage){sonde_event_end(work), work->name_id};
    }
    advance(&state, range.end_ns);
    close_hole(&state, NO_NAME);
    return state.communication.name != NO_NAME;
}

static const sonde_column columns[] = {
    {"Duration (ns)", SONDE_COLUMN_AMOUNT},
    {"Start (ns)", SONDE_COLUMN_AMOUNT},
    {"Rank", SONDE_COLUMN_ID},
    {"Device ID", SONDE_COLUMN_ID},
    {"Collective", SONDE_COLUMN_NAME},
    {"Kernel Before", SONDE_COLUMN_NAME},
    {"Kernel After", SONDE_COLUMN_NAME},
};

static sonde_cell name_cell(sonde_report *report, uint32_t name)
{
    return name == NO_NAME ? SONDE_EMPTY : SONDE_TEXT(sonde_report_name(report, name));
}

static void write_hole(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                       sonde_sink *sink)
{
    sonde_report *report = listing->request->report;
    const hole *found = (const hole *)record;
    sink->row(sink, (sonde_cell[]){
                        SONDE_INT(-record->negated_weight),
                        SONDE_INT(record->start_ns),
                        sonde_rank_cell(report, found->device),
                        sonde_number_cell(report, found->device),
                        name_cell(report, found->collective),
                        name_cell(report, found->before),
                        name_cell(report, found->after),
                    });
}

static bool run(const sonde_request *request, sonde_sink *sink, GError **error)
{
    g_auto(sonde_listing) listing = {0};
    if (!sonde_listing_init(&listing, request, sizeof(hole), error))
        return false;
    g_autoptr(GArray) devices = sonde_devices_with(request->report, &request->filter, KINDS);
    bool communicates = false;
    for (guint i = 0; i < devices->len; i++)
        communicates |= find_holes(&listing, &g_array_index(devices, sonde_device_tracks, i));
    if (!communicates)
        return sonde_skip_request(request, sink, "no collective runs on a device");
    return sonde_listing_show(&listing, SONDE_COLUMNS(columns), write_hole, sink, error);
}

const sonde_analysis sonde_overlap_holes_rule = {
    .name = "overlap_holes",
    .title = "Communication without Compute",
    .help = "The longest spans in which a device communicates and no kernel computes\n"
            "Together they are the exposed communication of time_budget. A row names the "
            "collective that fills most of the hole, and the compute kernels on either side.",
    .parameters = sonde_listing_parameters,
    .run = run,
};
