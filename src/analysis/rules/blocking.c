// The four rules about calls that make the host wait for the device.
#include "analysis/rules/blocking_cases.h"
#include "analysis/rules/rules.h"

#define BYTES_PER_MB 1e6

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

static void write_transfer(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                           sonde_sink *sink)
{
    sonde_report *report = listing->request->report;
    const sonde_blocking_case *found = (const sonde_blocking_case *)record;
    const sonde_track *track = sonde_report_track(report, found->track);
    sonde_cell cells[G_N_ELEMENTS(copy_columns)], *cell = cells;
    *cell++ = SONDE_INT(-found->order.negated_weight);
    *cell++ = SONDE_INT(found->order.start_ns);
    if (found->rule != SONDE_SYNCHRONOUS_MEMSET)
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

static void write_call(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                       sonde_sink *sink)
{
    sonde_report *report = listing->request->report;
    const sonde_blocking_case *found = (const sonde_blocking_case *)record;
    sink->row(sink,
              (sonde_cell[]){
                  SONDE_INT(-record->negated_weight),
                  SONDE_INT(record->start_ns),
                  sonde_number_cell(report, sonde_report_track(report, found->track)->process),
                  sonde_number_cell(report, found->track),
                  SONDE_TEXT(sonde_report_name(report, found->call_name)),
              });
}

// Why the report cannot have cases of this rule, or NULL.
static const char *missing_input(const sonde_report *report, sonde_blocking_rule rule)
{
    uint32_t kinds = sonde_report_kinds(report);
    if (!(kinds & SONDE_BIT(SONDE_KIND_API)))
        return "the report has no accelerator API calls";
    if (rule == SONDE_SYNCHRONISING_CALL)
        return NULL;
    if (rule == SONDE_SYNCHRONOUS_MEMSET)
        return kinds & SONDE_BIT(SONDE_KIND_MEMSET) ? NULL : "the report has no device memsets";
    return kinds & SONDE_BIT(SONDE_KIND_COPY) ? NULL : "the report has no device copies";
}

static bool list_cases(const sonde_request *request, sonde_blocking_rule rule,
                       sonde_table_head head, sonde_sink *sink, GError **error)
{
    g_auto(sonde_listing) listing = {0};
    if (!sonde_listing_init(&listing, request, sizeof(sonde_blocking_case), error))
        return false;
    const char *missing = missing_input(request->report, rule);
    if (missing)
        return sonde_skip_request(request, sink, missing);
    return sonde_list_blocking_cases(&listing, rule, error) &&
           sonde_listing_show(&listing, head,
                              rule == SONDE_SYNCHRONISING_CALL ? write_call : write_transfer, sink,
                              error);
}

static bool run_memcpy_sync(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_cases(request, SONDE_SYNCHRONOUS_COPY, SONDE_COLUMNS(copy_columns), sink, error);
}

static bool run_memcpy_async(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_cases(request, SONDE_PAGEABLE_ASYNC_COPY, SONDE_COLUMNS(copy_columns), sink, error);
}

static bool run_memset_sync(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_cases(request, SONDE_SYNCHRONOUS_MEMSET, SONDE_COLUMNS(memset_columns), sink,
                      error);
}

static bool run_api_sync(const sonde_request *request, sonde_sink *sink, GError **error)
{
    return list_cases(request, SONDE_SYNCHRONISING_CALL, SONDE_COLUMNS(call_columns), sink, error);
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
