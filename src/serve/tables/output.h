// Replies with tables: their first rows as JSON for the page, or all of them as a CSV download.
#pragma once

#include "core/table/table.h"
#include "serve/http/call.h"

typedef bool sonde_table_producer(void *context, sonde_sink *sink, GError **error);

// The parameter `format` is json, the default, or csv.
bool sonde_reply_tables(sonde_call *call, sonde_table_producer *produce, void *context,
                        GError **error);
