// One HTTP request: its parameters, and the reply that a handler makes.
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <jansson.h>
#include <microhttpd.h>
#include <stdbool.h>

#include "core/base/error.h"
#include "core/report/reader.h"

// The parameter `slots`: in how many columns a range is drawn.
#define SONDE_DEFAULT_SLOTS 1000
#define SONDE_MAX_SLOTS 8192

typedef struct sonde_session sonde_session;
typedef struct sonde_document sonde_document;

typedef struct {
    struct MHD_Connection *connection;
    sonde_session *session;
    const char *method, *path;
    const GString *body;
    // The router fills in these three.
    int64_t id; // What stands for {id} in the route.
    sonde_document *document;
    sonde_report *report;

    unsigned status; // 0 is 200, or what suits the error.
    struct MHD_Response *response;
    unsigned steps;
} sonde_call;

// Makes a reply, or sets the error that becomes one.
typedef bool sonde_handler(sonde_call *call, GError **error);

// NULL if absent.
const char *sonde_call_header(const sonde_call *call, const char *name);
const char *sonde_call_text(const sonde_call *call, const char *name);
bool sonde_call_flag(const sonde_call *call, const char *name);
// Leaves `*value` alone if the parameter is absent.
bool sonde_call_int(const sonde_call *call, const char *name, int64_t least, int64_t most,
                    int64_t *value, GError **error);
// `start` and `end`, each of which defaults to that side of the report.
bool sonde_call_range(const sonde_call *call, sonde_range *range, GError **error);
// An array of sonde_track_id from a list with commas; empty if the parameter is absent.
GArray *sonde_call_tracks(const sonde_call *call, const char *name, GError **error);
// The tracks with events among `tracks` and at or below `trees`; all, if neither is given.
GArray *sonde_call_scope(const sonde_call *call, GError **error);
// The body, which must be an object.
json_t *sonde_call_json(const sonde_call *call, GError **error);

// For each step of a long loop. True, with the error set, once the browser has stopped waiting.
bool sonde_call_abandoned(sonde_call *call, GError **error);

// These take over their last argument, and return true.
bool sonde_reply(sonde_call *call, const char *type, struct MHD_Response *response);
bool sonde_reply_json(sonde_call *call, json_t *value);
bool sonde_reply_json_text(sonde_call *call, GString *text);
// Fails with a particular status.
bool sonde_refuse(sonde_call *call, unsigned status, const char *message, GError **error);

// Queues the reply, or the error if there is one.
bool sonde_call_send(sonde_call *call, const GError *error);
