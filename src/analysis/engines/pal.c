// PAL: how much the transfer (MTE), matrix (MME) and vector (VME) engines of a core overlap.
#include "analysis/engines/engines.h"
#include "analysis/rules/devices.h"
#include "analysis/rules/listing.h"
#include "core/base/error.h"
#include "core/base/intervals.h"

enum {
    MTE,
    MME,
    VME,
    ENGINE_COUNT,
    STATE_COUNT = 1 << ENGINE_COUNT, // A state is the set of engines at work.
};

#define NO_KERNEL UINT32_MAX

static const char *const engine_properties[ENGINE_COUNT] = {"transfer", "matrix", "vector"};
static const unsigned modes[] = {
    SONDE_BIT(MTE) | SONDE_BIT(MME) | SONDE_BIT(VME),
    SONDE_BIT(MTE) | SONDE_BIT(MME),
    SONDE_BIT(MTE) | SONDE_BIT(VME),
    SONDE_BIT(VME) | SONDE_BIT(MME),
};

static const sonde_column columns[] = {
    {"Kernel", SONDE_COLUMN_NAME},
    {"Device ID", SONDE_COLUMN_ID},
    {"Core", SONDE_COLUMN_ID},
    {"Instances", SONDE_COLUMN_AMOUNT, .detail = 1},
    {"Kernel Time (ns)", SONDE_COLUMN_AMOUNT},
    {"Active (ns)", SONDE_COLUMN_AMOUNT},
    {"MTE (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"MME (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"VME (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"PAL(ALL) (%)", SONDE_COLUMN_AMOUNT, 1},
    {"PAL(MTE/MME) (%)", SONDE_COLUMN_AMOUNT, 1},
    {"PAL(MTE/VME) (%)", SONDE_COLUMN_AMOUNT, 1},
    {"PAL(VME/MME) (%)", SONDE_COLUMN_AMOUNT, 1},
};

// One kernel name on one core.
typedef struct {
    sonde_listed order; // By the kernel's time.
    int64_t instances;
    int64_t state_ns[STATE_COUNT];
    uint32_t kernel;
    sonde_track_id core;
} core_use;

typedef struct {
    int64_t start_ns, end_ns;
    uint32_t name;
    bool is_counted; // As an instance on this core.
} running_kernel;

typedef struct {
    sonde_track_id core;
    sonde_sweep engines; // A layer each.
    int64_t now_ns;
    GArray *kernels; // Of running_kernel, by start.
    GHashTable *uses;
} core_sweep;

// ENGINE_COUNT for any other track, such as the scalar unit's.
static int engine_of(const sonde_track *track)
{
    const char *engine =
        json_string_value(json_object_get(track->info.properties, SONDE_PROPERTY_ENGINE));
    int found = 0;
    while (found < ENGINE_COUNT && g_strcmp0(engine, engine_properties[found]) != 0)
        found++;
    return found;
}

// The kernel that started last among those running, or NULL.
static running_kernel *current_kernel(core_sweep *sweep)
{
    for (guint i = sweep->kernels->len; i-- > 0;) {
        if (g_array_index(sweep->kernels, running_kernel, i).end_ns <= sweep->now_ns)
            g_array_remove_index(sweep->kernels, i);
    }
    guint count = sweep->kernels->len;
    return count ? &g_array_index(sweep->kernels, running_kernel, count - 1) : NULL;
}

static core_use *use_of(core_sweep *sweep, running_kernel *kernel)
{
    uint32_t name = kernel ? kernel->name : NO_KERNEL;
    core_use *use = g_hash_table_lookup(sweep->uses, GUINT_TO_POINTER(name));
    if (!use) {
        use = g_new(core_use, 1);
        *use = (core_use){.order.start_ns = sweep->now_ns, .kernel = name, .core = sweep->core};
        g_hash_table_insert(sweep->uses, GUINT_TO_POINTER(name), use);
    }
    if (kernel && !kernel->is_counted) {
        kernel->is_counted = true;
        use->instances++;
        use->order.negated_weight -= kernel->end_ns - kernel->start_ns;
    }
    return use;
}

static void advance(core_sweep *sweep, int64_t time_ns)
{
    for (sonde_piece piece; sonde_sweep_next(&sweep->engines, time_ns, &piece);) {
        sweep->now_ns = piece.range.start_ns;
        while (piece.layers && sweep->now_ns < piece.range.end_ns) {
            running_kernel *kernel = current_kernel(sweep);
            int64_t until = MIN(piece.range.end_ns, kernel ? kernel->end_ns : INT64_MAX);
            use_of(sweep, kernel)->state_ns[piece.layers] += until - sweep->now_ns;
            sweep->now_ns = until;
        }
    }
    sweep->now_ns = time_ns;
}

// Its engines, and the kernels that may run on it: its own if it has any, else its device's.
static GArray *tracks_of_core(sonde_report *report, const GArray *device_tracks,
                              const sonde_track *core)
{
    GArray *tracks = g_array_new(FALSE, FALSE, sizeof(sonde_track_id));
    bool has_own = core->kinds & SONDE_BIT(SONDE_KIND_KERNEL);
    for (guint i = 0; i < device_tracks->len; i++) {
        const sonde_track *track =
            sonde_report_track(report, g_array_index(device_tracks, sonde_track_id, i));
        bool is_wanted = track->info.role == SONDE_TRACK_ENGINE ? track->info.parent == core->id
                         : has_own                              ? track == core
                                   : track->info.role != SONDE_TRACK_CORE;
        if (is_wanted)
            g_array_append_val(tracks, track->id);
    }
    return tracks;
}

#define KINDS (SONDE_BIT(SONDE_KIND_KERNEL) | SONDE_BIT(SONDE_KIND_ENGINE))

static void sweep_core(sonde_listing *listing, const GArray *device_tracks, sonde_track_id core)
{
    sonde_report *report = listing->request->report;
    sonde_range range = listing->filter.range;
    g_autoptr(GArray) kernels = g_array_new(FALSE, FALSE, sizeof(running_kernel));
    g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    core_sweep sweep = {.core = core, .kernels = kernels, .uses = uses};
    g_autoptr(GArray) tracks =
        tracks_of_core(report, device_tracks, sonde_report_track(report, core));
    g_autoptr(sonde_cursor) cursor = sonde_spans_on(
        report, tracks, (sonde_selection){.kinds = KINDS, .range = &range, .ordered = true});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        sonde_range span =
            sonde_range_intersect((sonde_range){event->start_ns, sonde_event_end(event)}, range);
        advance(&sweep, span.start_ns);
        int engine = engine_of(sonde_report_track(report, event->track));
        if (event->kind == SONDE_KIND_KERNEL) {
            current_kernel(&sweep); // Drops those that have ended.
            running_kernel kernel = {span.start_ns, span.end_ns, event->name_id};
            g_array_append_val(kernels, kernel);
        } else if (engine < ENGINE_COUNT) {
            sonde_sweep_add(&sweep.engines, engine, span);
        }
    }
    advance(&sweep, sonde_sweep_reach(&sweep.engines));
    GHashTableIter each;
    g_hash_table_iter_init(&each, uses);
    for (gpointer use; g_hash_table_iter_next(&each, NULL, &use);)
        sonde_listing_add(listing, use);
}

// The time in which at least these engines work; for none, in which any does.
static int64_t time_with(const core_use *use, unsigned engines)
{
    int64_t total = 0;
    for (unsigned state = 1; state < STATE_COUNT; state++)
        total += (state & engines) == engines ? use->state_ns[state] : 0;
    return total;
}

static const char *denominator_of(const sonde_request *request)
{
    return sonde_request_has(request, "over") ? g_hash_table_lookup(request->parameters, "over")
                                              : "kernel";
}

static void write_use(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                      sonde_sink *sink)
{
    sonde_report *report = listing->request->report;
    const core_use *use = (const core_use *)record;
    bool in_kernel = use->kernel != NO_KERNEL;
    int64_t kernel_ns = -record->negated_weight, active_ns = time_with(use, 0);
    sonde_cell cells[G_N_ELEMENTS(columns)], *cell = cells;
    *cell++ = SONDE_TEXT(in_kernel ? sonde_report_name(report, use->kernel) : "(no kernel)");
    *cell++ = sonde_number_cell(report, sonde_report_track(report, use->core)->device);
    *cell++ = sonde_number_cell(report, use->core);
    *cell++ = SONDE_INT(use->instances);
    *cell++ = in_kernel ? SONDE_INT(kernel_ns) : SONDE_EMPTY;
    *cell++ = SONDE_INT(active_ns);
    for (int engine = 0; engine < ENGINE_COUNT; engine++)
        *cell++ = SONDE_INT(time_with(use, SONDE_BIT(engine)));
    bool over_kernel = in_kernel && g_str_equal(denominator_of(listing->request), "kernel");
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        *cell++ =
            SONDE_REAL(100.0 * time_with(use, modes[i]) / (over_kernel ? kernel_ns : active_ns));
    sink->row(sink, cells);
}

static void sweep_device(sonde_listing *listing, const GArray *tracks)
{
    g_autoptr(GHashTable) cores = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tracks->len; i++) {
        const sonde_track *track =
            sonde_report_track(listing->request->report, g_array_index(tracks, sonde_track_id, i));
        if (track->info.role == SONDE_TRACK_ENGINE &&
            g_hash_table_add(cores, GUINT_TO_POINTER(track->info.parent)))
            sweep_core(listing, tracks, track->info.parent);
    }
}

static bool run(const sonde_request *request, sonde_sink *sink, GError **error)
{
    g_auto(sonde_listing) listing = {0};
    if (!sonde_listing_init(&listing, request, sizeof(core_use), error))
        return false;
    bool over_kernel = g_str_equal(denominator_of(request), "kernel");
    if (!over_kernel && !g_str_equal(denominator_of(request), "active"))
        return sonde_fail(error, SONDE_ERROR_USAGE, "%s:over takes kernel or active, not '%s'",
                          request->name, denominator_of(request));
    if (!(sonde_report_kinds(request->report) & SONDE_BIT(SONDE_KIND_ENGINE)))
        return sonde_skip_request(request, sink, "the report has no spans of a core's engines");
    g_autoptr(GArray) devices = sonde_devices_with(request->report, &request->filter, KINDS);
    for (guint i = 0; i < devices->len; i++)
        sweep_device(&listing, g_array_index(devices, sonde_device_tracks, i).tracks);
    sink->paragraph(sink, over_kernel
                              ? "PAL is the time in which the named engines all work, over the "
                                "kernel's duration (Kernel Time)."
                              : "PAL is the time in which the named engines all work, over the "
                                "time in which any of the three works (Active).");
    return sonde_listing_show(&listing, SONDE_COLUMNS(columns), write_use, sink, error);
}

const sonde_analysis sonde_pal_rule = {
    .name = "pal",
    .title = "Engine Parallelism",
    .help = "How much the transfer, matrix and vector engines overlap, per kernel and core\n"
            "Each of stc-vprof's four modes is the time in which the named engines all work, "
            "whatever the third does. The denominator is the kernel's duration. Outside kernels, "
            "and with over=active, it is the time in which any of the three engines works.",
    .parameters =
        (const sonde_parameter[]){
            {"over", "The denominator: kernel (the default) or active"},
            SONDE_LISTING_PARAMETERS,
            {0},
        },
    .run = run,
};
