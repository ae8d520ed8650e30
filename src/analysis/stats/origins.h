// Walks each host thread together with the device work that was asked for on it.
#pragma once

#include "analysis/links/nest.h"

typedef struct {
    sonde_selection selection; // Of the spans to walk; the walk sets its tracks and range.
    sonde_nest_visitor visitor;
    // The host span to which a link's work is charged. Work is passed over if that is absent.
    const sonde_span_ref *(*origin_of)(const sonde_link *link);
    // Called with the nest advanced to `origin`, and with the visitor's context.
    void (*charge)(const sonde_nest *nest, sonde_range origin, sonde_range work, void *context);
} sonde_origin_walk;

// The walk reaches back before the filter's time where work within it was asked for earlier.
bool sonde_walk_origins(const sonde_request *request, const sonde_origin_walk *walk,
                        GError **error);
