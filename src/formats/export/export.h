// Writes a report in another tool's format. Importing the result gives the same report.
#pragma once

#include "core/report/reader.h"

typedef struct {
    sonde_report *report;
    const GArray *tracks; // Of sonde_track_id: those whose events are wanted.
    sonde_range range;    // Events that overlap it are written whole.
    const char *path;     // An empty file, a pipe or a device; NULL for standard output.
    const char *label;    // Names the output in errors.
} sonde_export;

typedef struct {
    const char *name; // As given to -t, and the extension of the default output.
    const char *help;
    bool (*run)(const sonde_export *request, GError **error);
} sonde_exporter;

extern const sonde_exporter sonde_json_exporter, sonde_sqlite_exporter;

// The default comes first; ends with NULL.
extern const sonde_exporter *const sonde_exporters[];

// The wanted events of one track, in order and with all their arguments.
sonde_cursor *sonde_export_cursor(const sonde_export *request, sonde_track_id track);
