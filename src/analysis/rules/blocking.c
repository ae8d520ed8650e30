// The four rules about calls that make the host wait for the device.
#include "analysis/links/links.h"
#include "analysis/rules/listing.h"
#include "analysis/rules/rules.h"

// The driver stages host-to-device copies up to this size, so the call returns at once.
#define STAGED_COPY_BYTES 65536
#define BYTES_PER_MB 1e6

typedef struct {
    sonde_listed order;
    int64_t bytes;
    uint32_t call_name;
    sonde_track_id track;
    uint8_t source_memory, target_memory;
} blocking_case;

// clang-format off
#define TIME_COLUMNS {"Duration (ns)", SONDE_COLUMN_AMOUNT}, {"Start (ns)", SONDE_COLUMN_AMOUNT}
#define TRANSFER_COLUMNS                                \
    {"Bytes (MB)", SONDE_COLUMN_AMOUNT, 3},             \
    {"PID", SONDE_COLUMN_ID, .detail = 2},              \
    {"Device ID", SONDE_COLUMN_ID, .detail = 1},        \
    {"Context ID", SONDE_COLUMN_ID, .detail = 3},       \
    {"Green Context ID", SONDE_COLUMN_ID, .detail = 4}, \
    {"Stream ID", SONDE_COLUMN_ID, .detail = 1},        \
    {"API Name", SONDE_COLUMN_NAME}
// clang-format on

static const sonde_column copy_columns[] = {
    TIME_COLUMNS, {"Src Kind"}, {"Dst Kind"}, TRANSFER_COLUMNS};
static const sonde_column memset_columns[] = {TIME_COLUMNS, {"Memory Kind"}, TRANSFER_COLUMNS};
static const sonde_column call_columns[] = {TIME_COLUMNS,
                                            {"PID", SONDE_COLUMN_ID},
                                            {"TID", SONDE_COLUMN_ID},
                                            {"API Name", SONDE_COLUMN_NAME}};

static void write_transfer(sonde_report *report, const blocking_case *found, bool has_source,
                           sonde_sink *sink)
{
    const sonde_track *track = sonde_report_track(report, found->track);
    sonde_cell cells[G_N_ELEMENTS(copy_columns)], *cell = cells;
    *cell++ = SONDE_INT(-found->order.negated_weight);
    *cell++ = SONDE_INT(found->order.start_ns);
    if (has_source)
        *cell++ = SONDE_TEXT(sonde_memory_label(found->source_memory));
    *cell++ = SONDE_TEXT(sonde_memory_label(found->target_memory));
    *cell++ = found->bytes < 0 ? SONDE_EMPTY : SONDE_REAL(found->bytes / BYTES_PER_MB);
    *cell++ = sonde_number_cell(report, track->process);
    *cell++ = sonde_number_cell(report, track->device);
    *cell++ = sonde_number_cell(report, track->context);
    *cell++ = SONDE_EMPTY; // Scripts expect the column; the model has no green contexts.
    *cell++ = sonde_number_cell(report, track->stream);
    *cell = SONDE_TEXT(sonde_report_name(report, found->call_name));
    sink->row(sink, cells);
}

static void write_copy(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                       sonde_sink *sink)
{
    write_transfer(listing->request->report, (const blocking_case *)record, true, sink);
}

static void write_memset(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                         sonde_sink *sink)
{
    write_transfer(listing->request->report, (const blocking_case *)record, false, sink);
}

static void write_call(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                       sonde_sink *sink)
{
    sonde_report *report = listing->request->report;
    const blocking_case *found = (const blocking_case *)record;
    sink->row(sink,
              (sonde_cell[]){
                  SONDE_INT(-record->negated_weight),
                  SONDE_INT(record->start_ns),
                  sonde_number_cell(report, sonde_report_track(report, found->track)->process),
                  sonde_number_cell(report, found->track),
                  SONDE_TEXT(sonde_report_name(report, found->call_name)),
              });
}

static bool is_synchronous_copy(const sonde_link *link)
{
    bool is_staged = link->direction == SONDE_HOST_TO_DEVICE && link->bytes >= 0 &&
                     link->bytes <= STAGED_COPY_BYTES;
    return (link->launch.flags & SONDE_FLAG_BLOCKING) && !is_staged &&
           link->direction != SONDE_DEVICE_TO_DEVICE;
}

static bool is_pageable_async_copy(const sonde_link *link)
{
    return !(link->launch.flags & SONDE_FLAG_BLOCKING) &&
           (link->source_memory == SONDE_MEMORY_PAGEABLE ||
            link->target_memory == SONDE_MEMORY_PAGEABLE);
}

static bool is_synchronous_memset(const sonde_link *link)
{
    return (link->launch.flags & SONDE_FLAG_BLOCKING) &&
           (link->target_memory == SONDE_MEMORY_PINNED ||
            link->target_memory == SONDE_MEMORY_MANAGED ||
            link->target_memory == SONDE_MEMORY_MANAGED_STATIC);
}

static bool has_kind(const sonde_request *request, sonde_kind kind)
{
    return sonde_report_kinds(request->report) & SONDE_BIT(kind);
}

static const char no_calls[] = "the report has no accelerator API calls";

static bool list_transfers(const sonde_request *request, sonde_kind kind,
                           bool (*selects)(const sonde_link *link), sonde_sink *sink,
                           GError **error)
{
    bool is_copy = kind == SONDE_KIND_COPY;
    g_auto(sonde_listing) listing = {0};
    if (!sonde_listing_init(&listing, request, sizeof(blocking_case), error))
        return false;
    if (!has_kind(request, kind))
        return sonde_skip_request(request, sink,
                                  is_copy ? "the report has no device copies"
                                          : "the report has no device memsets");
    if (!has_kind(request, SONDE_KIND_API))
        return sonde_skip_request(request, sink, no_calls);
    g_autoptr(sonde_links) links = sonde_links_of(request, error);
    if (!links || !sonde_links_rewind(links, SONDE_BIT(kind), error))
        return false;
    for (const sonde_link *link; (link = sonde_links_next(links));) {
        // A node of a graph has a launch, but no copy call that could block.
        if (!link->launch.track || link->launch.action == SONDE_ACTION_LAUNCH || !selects(link))
            continue;
        blocking_case found = {.order = {-sonde_span_ref_ns(&link->work), link->work.start_ns},
                               .bytes = link->bytes,
                               .call_name = link->launch.name_id,
                               .track = link->work.track,
                               .source_memory = link->source_memory,
                               .target_memory = link->target_memory};
        sonde_listing_add(&listing, &found.order);
    }
    return is_copy
               ? sonde_listing_show(&listing, SONDE_COLUMNS(copy_columns), write_copy, sink, error)
               : sonde_listing_show(&listing, SONDE_COLUMNS(memset_columns), write_memset, sink,
                                    error);
}

static bool run_memcpy_sync(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_transfers(request, SONDE_KIND_COPY, is_synchronous_copy, sink, error);
}

static bool run_memcpy_async(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_transfers(request, SONDE_KIND_COPY, is_pageable_async_copy, sink, error);
}

static bool run_memset_sync(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_transfers(request, SONDE_KIND_MEMSET, is_synchronous_memset, sink, error);
}

static bool run_api_sync(const sonde_request *request, sonde_sink *sink, GError **error)
{
    g_auto(sonde_listing) listing = {0};
    if (!sonde_listing_init(&listing, request, sizeof(blocking_case), error))
        return false;
    if (!has_kind(request, SONDE_KIND_API))
        return sonde_skip_request(request, sink, no_calls);
    g_autoptr(sonde_cursor) cursor =
        sonde_filter_cursor(&listing.filter, request->report,
                            (sonde_selection){.types = SONDE_BIT(SONDE_SPAN),
                                              .kinds = SONDE_BIT(SONDE_KIND_API),
                                              .without_flags = SONDE_FLAG_DUPLICATE});
    for (const sonde_event *call; (call = sonde_cursor_next(cursor));) {
        if (call->action != SONDE_ACTION_SYNC_DEVICE && call->action != SONDE_ACTION_SYNC_STREAM)
            continue;
        blocking_case found = {.order = {-call->duration_ns, call->start_ns},
                               .call_name = call->name_id,
                               .track = call->track};
        sonde_listing_add(&listing, &found.order);
    }
    return sonde_listing_show(&listing, SONDE_COLUMNS(call_columns), write_call, sink, error);
}

const sonde_analysis sonde_memcpy_sync_rule = {
    .name = "memcpy_sync",
    .aliases = (const char *const[]){"cuda_memcpy_sync", "musa_memcpy_sync", NULL},
    .title = "Synchronous Copies",
    .help = "Copies that block the host until they are done\n"
            "The longest come first; the duration is that of the copy on the device. Copies within "
            "a device, and those of 64 KiB or less to a device, do not block and are left out. Use "
            "the asynchronous call with pinned memory.",
    .parameters = sonde_listing_parameters,
    .is_default = true,
    .run = run_memcpy_sync,
};

const sonde_analysis sonde_memcpy_async_rule = {
    .name = "memcpy_async",
    .aliases = (const char *const[]){"cuda_memcpy_async", "musa_memcpy_async", NULL},
    .title = "Asynchronous Copies with Pageable Memory",
    .help = "Asynchronous copies that block anyway, because host memory is pageable\n"
            "The longest come first. Allocate the host buffer as pinned memory.",
    .parameters = sonde_listing_parameters,
    .is_default = true,
    .run = run_memcpy_async,
};

const sonde_analysis sonde_memset_sync_rule = {
    .name = "memset_sync",
    .aliases = (const char *const[]){"cuda_memset_sync", "musa_memset_sync", NULL},
    .title = "Synchronous Memsets",
    .help = "Memsets that block the host\n"
            "A plain memset call blocks when it fills pinned or managed memory. The longest come "
            "first. Use the asynchronous call.",
    .parameters = sonde_listing_parameters,
    .is_default = true,
    .run = run_memset_sync,
};

const sonde_analysis sonde_api_sync_rule = {
    .name = "api_sync",
    .aliases = (const char *const[]){"cuda_api_sync", "musa_api_sync", NULL},
    .title = "Synchronising Calls",
    .help = "Calls that block the host until a device or stream has finished its work\n"
            "The longest come first. They cost time only where the device then runs dry; there, "
            "wait on an event instead, or later. Waits on events are not listed.",
    .parameters = sonde_listing_parameters,
    .is_default = true,
    .run = run_api_sync,
};
