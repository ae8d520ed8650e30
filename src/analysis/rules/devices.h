// The tracks of each device, for rules that look at one device of one process at a time.
#pragma once

#include "analysis/analysis.h"

typedef struct {
    sonde_track_id id;
    GArray *tracks; // Of sonde_track_id: those below it that have events of the kinds asked for.
} sonde_device_tracks;

// The devices that pass the filter and have any of `kinds`, as an array of sonde_device_tracks.
GArray *sonde_devices_with(const sonde_report *report, const sonde_filter *filter, uint32_t kinds);

// A cursor over the spans of `selection` on these tracks, without duplicates.
sonde_cursor *sonde_spans_on(sonde_report *report, const GArray *tracks, sonde_selection selection);
