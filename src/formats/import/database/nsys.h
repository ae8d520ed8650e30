// What the parts of the Nsight Systems reader share.
#pragma once

#include "formats/import/database/rows.h"
#include "formats/nsys_schema.h"

enum {
    NSYS_THREAD = SONDE_FIELD_OWN,
    NSYS_PROCESS,
    NSYS_DEVICE,
    NSYS_CONTEXT,
    NSYS_STREAM,
    NSYS_NAME,
    NSYS_TEXT, // A name that is given in place of an id, or beside one.
    NSYS_ID,
    NSYS_TYPE,
    NSYS_CORRELATION,
    NSYS_RESULT,
    NSYS_CALL_CHAIN,
    NSYS_DOMAIN,
    NSYS_MODULE,
    NSYS_VALUE,
};

// What a column means in any table that has no rule of its own for it.
extern const sonde_column_rule sonde_nsys_columns[];

// Each of these finds the track of the current row, by its globalTid or globalPid and so on.
sonde_track_id sonde_nsys_process(sonde_rows *rows, sonde_database *database);
sonde_track_id sonde_nsys_thread(sonde_rows *rows, sonde_database *database);
// The context, if the row has no stream.
sonde_track_id sonde_nsys_stream(sonde_rows *rows, sonde_database *database);

// Names and describes the tracks that the events made, and reads the file's metadata.
void sonde_nsys_describe(sonde_database *database);

void sonde_nsys_read_markers(sonde_database *database, const char *table);
