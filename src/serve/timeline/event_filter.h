// Which events a search or an event list keeps, as the parameters of a call say.
#pragma once

#include "serve/http/call.h"

typedef struct sonde_event_filter sonde_event_filter;

// The parameters that it reads. Ends with NULL.
extern const char *const sonde_event_filter_parameters[];

sonde_event_filter *sonde_event_filter_new(const sonde_call *call, GError **error);
void sonde_event_filter_free(sonde_event_filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_event_filter, sonde_event_filter_free)

bool sonde_event_filter_keeps(sonde_event_filter *filter, const sonde_event *event);
