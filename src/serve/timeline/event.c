#include "serve/timeline/event.h"

#include "serve/http/values.h"
#include "serve/routes.h"

const sonde_event *sonde_call_event(sonde_call *call, sonde_cursor **cursor, GError **error)
{
    int64_t id = -1;
    if (!sonde_call_int(call, "id", 0, INT64_MAX, &id, error))
        return NULL;
    *cursor = sonde_cursor_at(call->report, id, SONDE_ARGS_ALL);
    const sonde_event *event = sonde_cursor_next(*cursor);
    if (!event)
        sonde_refuse(call, MHD_HTTP_NOT_FOUND, "no such event", error);
    return event;
}

static json_t *describe_value(const sonde_arg *arg)
{
    switch (arg->type) {
    case SONDE_VALUE_BOOL:
        return json_boolean(arg->integer);
    case SONDE_VALUE_INT:
        return sonde_json_integer(arg->integer);
    case SONDE_VALUE_UINT:
        return arg->integer < 0 ? json_sprintf("%" PRIu64, (uint64_t)arg->integer)
                                : sonde_json_integer(arg->integer);
    case SONDE_VALUE_ADDRESS:
        return json_sprintf("0x%" PRIx64, (uint64_t)arg->integer);
    case SONDE_VALUE_REAL:
        return sonde_json_real(arg->real);
    case SONDE_VALUE_TEXT:
    case SONDE_VALUE_JSON:
        return json_stringn(arg->text.data, arg->text.length);
    default:
        return NULL;
    }
}

// What a number stands for, where that is not plain.
static json_t *describe_meaning(const sonde_arg *arg)
{
    if (!sonde_value_is_integer(arg->type))
        return NULL;
    switch (sonde_key_meaning(arg->key)) {
    case SONDE_ARG_DIRECTION:
        return json_string(sonde_direction_label(arg->integer));
    case SONDE_ARG_SOURCE_MEMORY:
    case SONDE_ARG_TARGET_MEMORY:
        return json_string(sonde_memory_label(arg->integer));
    case SONDE_ARG_BYTES:
        return json_string(sonde_format_bytes(arg->integer).text);
    default:
        return NULL;
    }
}

bool sonde_get_event(sonde_call *call, GError **error)
{
    g_autoptr(sonde_cursor) cursor = NULL;
    const sonde_event *event = sonde_call_event(call, &cursor, error);
    if (!event)
        return false;
    json_t *args = json_array();
    for (const sonde_arg *arg = event->args; arg < event->args + event->arg_count; arg++)
        json_array_append_new(args, json_pack("{so so? so?}", "name",
                                              sonde_json_string(sonde_key_name(arg->key)), "value",
                                              describe_value(arg), "label", describe_meaning(arg)));
    json_t *description = sonde_json_event(event);
    json_object_set_new(description, "args", args);
    return sonde_reply_json(call, description);
}

// The longest event that lies wholly in a block, which is the one whose name the block bears.
bool sonde_get_pick(sonde_call *call, GError **error)
{
    sonde_range range;
    g_autoptr(GArray) tracks = sonde_call_scope(call, error);
    if (!tracks || !sonde_call_range(call, &range, error))
        return false;
    sonde_selection selection = {.types = SONDE_DRAWN_TYPES,
                                 .tracks = (sonde_track_id *)tracks->data,
                                 .track_count = tracks->len,
                                 .range = &range};
    // Twins, with the same times, differ at most in name.
    const char *name = sonde_call_text(call, "name") ?: "";
    g_autoptr(sonde_cursor) cursor = sonde_cursor_new(call->report, &selection);
    g_autoptr(json_t) best = NULL;
    int64_t longest_ns = -1;
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        if (sonde_call_abandoned(call, error))
            return false;
        if (event->start_ns < range.start_ns || sonde_event_end(event) >= range.end_ns ||
            event->duration_ns < longest_ns ||
            (event->duration_ns == longest_ns && !sonde_text_is(event->name, name)))
            continue;
        longest_ns = event->duration_ns;
        json_decref(best);
        best = sonde_json_event(event);
    }
    return sonde_reply_json(call, json_pack("{sO?}", "event", best));
}
