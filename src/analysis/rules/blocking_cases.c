#include "analysis/rules/blocking_cases.h"

#include "analysis/links/links.h"

// The driver stages host-to-device copies up to this size, so the call returns at once.
#define STAGED_COPY_BYTES 65536

// In the order in which the join needs them.
enum {
    CALL,
    DUPLICATE_CALL,
    TRANSFER,
};

typedef struct {
    int64_t process, correlation, role; // The sort key.
    sonde_blocking_case found;          // A call has only its name.
    // Of a call: what it is. Of a transfer: with which calls it is a case.
    bool is_blocking, is_async;
} join_record;

#define JOIN_KEYS 3

static void join_by_correlation(sonde_sorter *join, sonde_report *report, const sonde_event *event,
                                join_record *record)
{
    record->process = sonde_report_track(report, event->track)->process;
    record->correlation = sonde_event_int(event, SONDE_ARG_CORRELATION, SONDE_NO_ID);
    if (record->correlation != SONDE_NO_ID)
        sonde_sorter_add(join, record);
}

static sonde_blocking_case case_of(const sonde_event *event, sonde_blocking_rule rule)
{
    return (sonde_blocking_case){.order = {-event->duration_ns, event->start_ns},
                                 .call_name = event->name_id,
                                 .track = event->track,
                                 .rule = rule};
}

static uint8_t memory_of(const sonde_event *event, sonde_meaning end)
{
    int64_t memory = sonde_event_int(event, end, SONDE_MEMORY_UNKNOWN);
    return memory >= 0 && memory < SONDE_MEMORY_COUNT ? memory : SONDE_MEMORY_UNKNOWN;
}

static join_record describe_transfer(const sonde_event *event)
{
    bool is_copy = event->kind == SONDE_KIND_COPY;
    join_record record = {
        .role = TRANSFER,
        .found = case_of(event, is_copy ? SONDE_SYNCHRONOUS_COPY : SONDE_SYNCHRONOUS_MEMSET)};
    int64_t bytes = record.found.bytes = sonde_event_int(event, SONDE_ARG_BYTES, -1);
    uint8_t source = record.found.source_memory = memory_of(event, SONDE_ARG_SOURCE_MEMORY);
    uint8_t target = record.found.target_memory = memory_of(event, SONDE_ARG_TARGET_MEMORY);
    if (!is_copy) {
        record.is_blocking = target == SONDE_MEMORY_PINNED || target == SONDE_MEMORY_MANAGED ||
                             target == SONDE_MEMORY_MANAGED_STATIC;
        return record;
    }
    int64_t direction = sonde_event_int(event, SONDE_ARG_DIRECTION, SONDE_COPY_UNKNOWN);
    bool is_staged = direction == SONDE_HOST_TO_DEVICE && bytes >= 0 && bytes <= STAGED_COPY_BYTES;
    record.is_blocking = !is_staged && direction != SONDE_DEVICE_TO_DEVICE;
    record.is_async = source == SONDE_MEMORY_PAGEABLE || target == SONDE_MEMORY_PAGEABLE;
    return record;
}

static void read_transfers(const sonde_request *request, sonde_sorter *join)
{
    g_autoptr(sonde_cursor) cursor = sonde_side_cursor(
        &request->filter, request->report, SONDE_ON_DEVICES,
        (sonde_selection){.types = SONDE_BIT(SONDE_SPAN),
                          .kinds = SONDE_BIT(SONDE_KIND_COPY) | SONDE_BIT(SONDE_KIND_MEMSET),
                          .without_flags = SONDE_FLAG_DUPLICATE,
                          .args = SONDE_ARGS_CANONICAL});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        join_record record = describe_transfer(event);
        if (record.is_blocking || record.is_async)
            join_by_correlation(join, request->report, event, &record);
    }
}

static void read_calls(const sonde_request *request, sonde_sorter *join, sonde_sorter *cases)
{
    // A transfer's call may lie before the filter's time.
    sonde_filter filter = request->filter;
    filter.range = SONDE_ALL_TIME;
    bool has_transfers = sonde_sorter_count(join) > 0;
    g_autoptr(sonde_cursor) cursor = sonde_filter_cursor(
        &filter, request->report,
        (sonde_selection){.types = SONDE_BIT(SONDE_SPAN),
                          .kinds = SONDE_BIT(SONDE_KIND_API),
                          .args = has_transfers ? SONDE_ARGS_CANONICAL : SONDE_ARGS_NONE});
    for (const sonde_event *call; (call = sonde_cursor_next(cursor));) {
        bool is_duplicate = call->flags & SONDE_FLAG_DUPLICATE;
        if (call->action == SONDE_ACTION_COPY || call->action == SONDE_ACTION_MEMSET) {
            bool is_blocking = call->flags & SONDE_FLAG_BLOCKING;
            join_record record = {.role = is_duplicate ? DUPLICATE_CALL : CALL,
                                  .found.call_name = call->name_id,
                                  .is_blocking = is_blocking,
                                  .is_async = !is_blocking};
            join_by_correlation(join, request->report, call, &record);
        } else if (!is_duplicate && (call->action == SONDE_ACTION_SYNC_DEVICE ||
                                     call->action == SONDE_ACTION_SYNC_STREAM)) {
            sonde_blocking_case found = case_of(call, SONDE_SYNCHRONISING_CALL);
            sonde_sorter_add(cases, &found);
        }
    }
}

static sonde_sorter *find_cases(const sonde_request *request, GError **error)
{
    g_autoptr(sonde_sorter) join =
        sonde_sorter_new(sizeof(join_record), JOIN_KEYS, SONDE_SORTER_BUDGET);
    g_autoptr(sonde_sorter) cases =
        sonde_sorter_new(sizeof(sonde_blocking_case), 1, SONDE_SORTER_BUDGET);
    read_transfers(request, join);
    read_calls(request, join, cases);
    if (!sonde_sorter_rewind(join, error))
        return NULL;
    join_record call = {.correlation = SONDE_NO_ID};
    for (const join_record *next; (next = sonde_sorter_next(join));) {
        bool is_of_call = next->process == call.process && next->correlation == call.correlation;
        if (next->role != TRANSFER && !is_of_call)
            call = *next;
        if (next->role != TRANSFER || !is_of_call ||
            !(call.is_blocking ? next->is_blocking : next->is_async))
            continue;
        sonde_blocking_case found = next->found;
        found.call_name = call.found.call_name;
        found.rule = call.is_async ? SONDE_PAGEABLE_ASYNC_COPY : found.rule;
        sonde_sorter_add(cases, &found);
    }
    return g_steal_pointer(&cases);
}

bool sonde_list_blocking_cases(sonde_listing *listing, sonde_blocking_rule rule, GError **error)
{
    static const char key[] = "blocking cases";
    const sonde_request *request = listing->request;
    g_autoptr(sonde_sorter) own = NULL;
    sonde_sorter *cases = request->shared ? g_datalist_get_data(request->shared, key) : NULL;
    if (!cases && !(cases = own = find_cases(request, error)))
        return false;
    if (own && request->shared)
        g_datalist_set_data_full(request->shared, key, g_steal_pointer(&own),
                                 (GDestroyNotify)sonde_sorter_free);
    if (!sonde_sorter_rewind(cases, error))
        return false;
    sonde_range range = request->filter.range;
    for (const sonde_blocking_case *found; (found = sonde_sorter_next(cases));) {
        int64_t start_ns = found->order.start_ns, end_ns = start_ns - found->order.negated_weight;
        if (found->rule == rule && start_ns < range.end_ns &&
            (end_ns > range.start_ns || start_ns >= range.start_ns))
            sonde_listing_add(listing, &found->order);
    }
    return true;
}
