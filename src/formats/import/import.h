// Turns other tools' traces into a report. Formats are recognised by content, never by name.
#pragma once

#include "core/report/reader.h"
#include "core/report/writer.h"

typedef struct {
    bool keep_secrets;
    // Optional, and called from any one thread at a time. `total` is 0 when it is unknown.
    void (*progress)(uint64_t done, uint64_t total, void *context);
    void *context;
} sonde_import_options;

// `paths` ends with NULL, and holds files, folders or "-" for standard input: the parts or ranks
// of one job. Finishes the writer.
bool sonde_import(const char *const paths[], const sonde_import_options *options,
                  sonde_writer *writer, GError **error);

// Opens a lone report as it is; anything else is imported into a scratch file first.
sonde_report *sonde_open(const char *const paths[], const sonde_import_options *options,
                         GError **error);
