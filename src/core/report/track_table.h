// The tracks of a report, as both the writer and the reader hold them: a GArray of sonde_track,
// indexed by id, that owns their names and properties.
#pragma once

#include "core/report/format.h"
#include "core/report/track.h"

// Holds the blank track 0.
GArray *sonde_tracks_new(void);
// Adds blank tracks up to `id` if need be. Valid until the array grows.
sonde_track *sonde_tracks_at(GArray *tracks, sonde_track_id id);
void sonde_tracks_set(GArray *tracks, sonde_track_id id, const sonde_track_info *info);

json_t *sonde_track_to_json(const sonde_track *track);
bool sonde_tracks_take_json(GArray *tracks, const json_t *described);

// Hands ranks, defaults and clock offsets down the tree, and cuts cycles.
void sonde_tracks_resolve(GArray *tracks);
// Counts a chunk's events in.
void sonde_track_add_chunk(sonde_track *track, const sonde_chunk_head *head);
