// What an importer is given, and the list of importers.
#pragma once

#include "formats/import/import.h"

// The bytes of one file, already decompressed.
typedef struct sonde_input sonde_input;

// The count read, 0 at the end, or -1.
gssize sonde_input_read(sonde_input *input, void *buffer, size_t size, GError **error);
// A path to the whole content, for libraries that must seek: the file itself, or a scratch copy
// of compressed or piped input that lives as long as the input. Call it before any read.
const char *sonde_input_as_file(sonde_input *input, GError **error);

// One file being imported.
typedef struct {
    const char *label; // For messages.
    sonde_input *input;
    const sonde_import_options *options;
    sonde_writer *writer;
    // This file's root track. The importer hangs its processes under it, and may name it and set
    // its rank. Its clock offset belongs to the caller, who aligns the files.
    sonde_track_id host;

    // The importer fills in the rest. It writes times as the file has them.
    const char *format; // Static: "kineto-json", "nsys-sqlite", "ascend-csv"...
    json_t *metadata;   // An empty object, for the file's own metadata; the caller redacts it.
    bool has_unix_offset;
    int64_t unix_offset_ns; // Added to a time of the file, it gives Unix time.
    bool keeps_zero;        // Times count from the start of a session, so 0 stays 0.
    int64_t world_size;     // Or 0.
} sonde_source;

typedef struct {
    const char *name;
    const char *help;
    // Given the first 64 KiB of the content, or all of it if there is less.
    bool (*recognise)(sonde_text head);
    bool (*run)(sonde_source *source, GError **error);
} sonde_importer;

// In the order in which they are tried; ends with NULL.
extern const sonde_importer *const sonde_importers[];
