// Trace Event JSON has only processes and threads, so their names must say what a track is.
#pragma once

#include "core/report/reader.h"

// The track that is shown as the process of this one: its device, its process or its root.
sonde_track_id sonde_shown_process(const sonde_report *report, sonde_track_id id);

// The caller frees these.
char *sonde_process_title(const sonde_report *report, sonde_track_id id);
char *sonde_thread_title(const sonde_report *report, sonde_track_id id);
