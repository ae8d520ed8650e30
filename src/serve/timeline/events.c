// Pages of an event list, and places in it. A search is a list too.
#include "serve/http/values.h"
#include "serve/routes.h"
#include "serve/timeline/event_list.h"

#define DEFAULT_PAGE 100
#define MAX_PAGE 1000
#define SCAN_BATCH 4096

bool sonde_get_events(sonde_call *call, GError **error)
{
    int64_t offset = 0, limit = DEFAULT_PAGE;
    if (!sonde_call_int(call, "offset", 0, INT64_MAX, &offset, error) ||
        !sonde_call_int(call, "limit", 0, MAX_PAGE, &limit, error))
        return false;
    g_autoptr(sonde_event_list) list = sonde_event_list_of(call, error);
    if (!list)
        return false;
    offset = MIN(offset, list->count);
    limit = MIN(limit, list->count - offset);
    bool descending = sonde_call_flag(call, "descending");
    sonde_listed page[MAX_PAGE];
    if (!sonde_event_list_read(list, descending ? list->count - offset - limit : offset, limit,
                               page, error))
        return false;
    json_t *events = json_array();
    for (int64_t i = 0; i < limit; i++) {
        g_autoptr(sonde_cursor) cursor =
            sonde_cursor_at(call->report, page[descending ? limit - 1 - i : i].id, SONDE_ARGS_NONE);
        const sonde_event *event = sonde_cursor_next(cursor);
        json_array_append_new(events, event ? sonde_json_event(event) : json_null());
    }
    return sonde_reply_json(
        call, json_pack("{sI so}", "count", (json_int_t)list->count, "events", events));
}

// Skips the events of a list in order of time that start before `time_ns`.
static bool skip_earlier(const sonde_event_list *list, int64_t time_ns, int64_t *first,
                         GError **error)
{
    for (int64_t end = list->count; *first < end;) {
        int64_t middle = *first + (end - *first) / 2;
        sonde_listed entry;
        if (!sonde_event_list_read(list, middle, 1, &entry, error))
            return false;
        if (entry.start_ns < time_ns)
            *first = middle + 1;
        else
            end = middle;
    }
    return true;
}

// The place of the event `id`, or of the first that starts at or after `time`; null if none.
bool sonde_get_event_index(sonde_call *call, GError **error)
{
    int64_t id = -1, time_ns = INT64_MAX;
    if (!sonde_call_int(call, "id", 0, INT64_MAX, &id, error) ||
        !sonde_call_int(call, "time", INT64_MIN, INT64_MAX, &time_ns, error))
        return false;
    g_autoptr(sonde_event_list) list = sonde_event_list_of(call, error);
    if (!list)
        return false;
    g_autoptr(sonde_cursor) cursor = sonde_cursor_at(call->report, id, SONDE_ARGS_NONE);
    const sonde_event *event = sonde_cursor_next(cursor);
    int64_t first = 0;
    if (list->is_by_start && !skip_earlier(list, event ? event->start_ns : time_ns, &first, error))
        return false;
    g_autofree sonde_listed *batch = g_new(sonde_listed, SCAN_BATCH);
    for (int64_t index = first; index < list->count; index++) {
        if ((index - first) % SCAN_BATCH == 0 &&
            !sonde_event_list_read(list, index, MIN(SCAN_BATCH, list->count - index), batch, error))
            return false;
        const sonde_listed *entry = &batch[(index - first) % SCAN_BATCH];
        if (entry->id == (uint64_t)id || entry->start_ns >= time_ns) {
            json_int_t place =
                sonde_call_flag(call, "descending") ? list->count - 1 - index : index;
            return sonde_reply_json(call, json_pack("{sI}", "index", place));
        }
    }
    return sonde_reply_json(call, json_pack("{sn}", "index"));
}
