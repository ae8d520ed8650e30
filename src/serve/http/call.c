#include "serve/http/call.h"

#include <poll.h>

#include "serve/state/document.h"

#define STEPS_BETWEEN_POLLS 16384
// Leaves room to subtract one time from another.
#define MAX_TIME_NS (INT64_MAX / 2)

const char *sonde_call_header(const sonde_call *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
}

const char *sonde_call_text(const sonde_call *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool sonde_call_flag(const sonde_call *call, const char *name)
{
    return g_strcmp0(sonde_call_text(call, name), "true") == 0;
}

static bool parse_int(const char *name, const char *text, int64_t least, int64_t most,
                      int64_t *value, GError **error)
{
    return g_ascii_string_to_signed(text, 10, least, most, value, NULL) ||
           sonde_fail(error, SONDE_ERROR_USAGE,
                      "'%s' takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", name,
                      least, most, text);
}

bool sonde_call_int(const sonde_call *call, const char *name, int64_t least, int64_t most,
                    int64_t *value, GError **error)
{
    const char *text = sonde_call_text(call, name);
    return !text || parse_int(name, text, least, most, value, error);
}

bool sonde_call_range(const sonde_call *call, sonde_range *range, GError **error)
{
    *range = sonde_document_extent(call->document);
    if (!sonde_call_int(call, "start", -MAX_TIME_NS, MAX_TIME_NS, &range->start_ns, error) ||
        !sonde_call_int(call, "end", -MAX_TIME_NS, MAX_TIME_NS, &range->end_ns, error))
        return false;
    return range->start_ns < range->end_ns ||
           sonde_fail(error, SONDE_ERROR_USAGE, "'start' must be less than 'end'");
}

GArray *sonde_call_tracks(const sonde_call *call, const char *name, GError **error)
{
    g_autoptr(GArray) tracks = g_array_new(FALSE, FALSE, sizeof(sonde_track_id));
    g_auto(GStrv) words = g_strsplit(sonde_call_text(call, name) ?: "", ",", -1);
    for (char **word = words; *word; word++) {
        int64_t id;
        if (!parse_int(name, *word, 0, sonde_report_track_count(call->report), &id, error))
            return NULL;
        g_array_append_vals(tracks, &(sonde_track_id){id}, 1);
    }
    return g_steal_pointer(&tracks);
}

GArray *sonde_call_scope(const sonde_call *call, GError **error)
{
    g_autoptr(GArray) tracks = sonde_call_tracks(call, "tracks", error);
    g_autoptr(GArray) trees = tracks ? sonde_call_tracks(call, "trees", error) : NULL;
    if (!trees)
        return NULL;
    if (tracks->len == 0 && trees->len == 0)
        g_array_append_vals(trees, &(sonde_track_id){0}, 1);
    for (guint i = 0; i < trees->len; i++)
        sonde_document_add_tree(call->document, g_array_index(trees, sonde_track_id, i), tracks);

    GArray *scope = g_array_sized_new(FALSE, FALSE, sizeof(sonde_track_id), 1);
    g_autofree bool *seen = g_new0(bool, sonde_report_track_count(call->report) + 1);
    for (guint i = 0; i < tracks->len; i++) {
        sonde_track_id id = g_array_index(tracks, sonde_track_id, i);
        if (!seen[id] && sonde_report_track(call->report, id)->event_count > 0)
            g_array_append_val(scope, id);
        seen[id] = true;
    }
    return scope;
}

json_t *sonde_call_json(const sonde_call *call, GError **error)
{
    g_autoptr(json_t) body = json_loadb(call->body->str, call->body->len, 0, NULL);
    if (json_is_object(body))
        return g_steal_pointer(&body);
    sonde_fail(error, SONDE_ERROR_USAGE, "the body must be a JSON object");
    return NULL;
}

bool sonde_call_abandoned(sonde_call *call, GError **error)
{
    if (++call->steps % STEPS_BETWEEN_POLLS != 0)
        return false;
    struct pollfd peer = {
        .fd = MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                  ->connect_fd,
        .events = POLLRDHUP};
    return poll(&peer, 1, 0) > 0 && !sonde_fail(error, SONDE_ERROR_USAGE, "nobody is waiting");
}

bool sonde_reply(sonde_call *call, const char *type, struct MHD_Response *response)
{
    static const char *const headers[][2] = {
        {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; "
                                    "frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "same-origin"}, // The page's URL holds the token.

    };
    call->response = response;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    return true;
}

static bool reply_json_bytes(sonde_call *call, char *text, size_t size)
{
    return sonde_reply(call, "application/json",
                       MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_FREE));
}

bool sonde_reply_json(sonde_call *call, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT) ?: g_strdup("null");
    json_decref(value);
    return reply_json_bytes(call, text, strlen(text));
}

bool sonde_reply_json_text(sonde_call *call, GString *text)
{
    size_t size = text->len;
    return reply_json_bytes(call, g_string_free(text, FALSE), size);
}

bool sonde_refuse(sonde_call *call, unsigned status, const char *message, GError **error)
{
    call->status = status;
    return sonde_fail(error, SONDE_ERROR_USAGE, "%s", message);
}

static unsigned status_of(const GError *error)
{
    if (!error)
        return MHD_HTTP_OK;
    if (g_error_matches(error, SONDE_ERROR, SONDE_ERROR_USAGE))
        return MHD_HTTP_BAD_REQUEST;
    // The request was well formed, but a file or folder that it leads to is not usable.
    return MHD_HTTP_UNPROCESSABLE_CONTENT;
}

bool sonde_call_send(sonde_call *call, const GError *error)
{
    if (error)
        sonde_reply_json(call, json_pack("{so}", "error", sonde_json_string(error->message)));
    if (!MHD_get_response_header(call->response, MHD_HTTP_HEADER_CACHE_CONTROL))
        MHD_add_response_header(call->response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    bool queued = MHD_queue_response(call->connection, call->status ?: status_of(error),
                                     call->response) == MHD_YES;
    MHD_destroy_response(call->response);
    return queued;
}
