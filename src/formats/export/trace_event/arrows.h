// Joins device work to the calls that launched it, for reports that have only correlations.
#pragma once

#include "core/report/reader.h"

// Where a viewer draws the start of a span.
typedef struct {
    int64_t time_ns;
    uint32_t pid, tid;
} sonde_arrow_end;

typedef struct sonde_arrows sonde_arrows;

sonde_arrows *sonde_arrows_new(sonde_report *report);
void sonde_arrows_free(sonde_arrows *arrows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_arrows, sonde_arrows_free)

// Takes any span, and keeps those that are a launch or its work.
void sonde_arrows_add(sonde_arrows *arrows, const sonde_event *span, sonde_arrow_end end);
bool sonde_arrows_join(sonde_arrows *arrows, GError **error);
// False at the end.
bool sonde_arrows_next(sonde_arrows *arrows, sonde_arrow_end *from, sonde_arrow_end *to);
