// What `sonde analyze` says when it is asked for nothing in particular.
#pragma once

#include "analysis/analysis.h"

typedef struct {
    bool verdict_as_table; // For a format that has no place for a paragraph.
    bool is_brief;         // Cuts the lists of symptoms short, for a screen.
} sonde_overview_style;

// The verdict, the time budget and the findings, then the other default rules that have rows.
// `settings` has the report, the filter and `shared`.
bool sonde_diagnosis_overview(const sonde_request *settings, sonde_overview_style style,
                              sonde_sink *sink, GError **error);
