// The rows of op_summary_*.csv and kernel_details.csv, which differ in their columns' names.
#pragma once

#include "formats/import/importer.h"

typedef struct {
    // Its time, name, kind, flags and arguments, but no track.
    sonde_event event;
    int64_t device, stream, task; // SONDE_NO_NUMBER if the row does not say.
} sonde_kernel_row;

bool sonde_is_kernel_table(sonde_text head);

// Calls `take` with each row, which is valid during the call.
bool sonde_kernel_table_read(sonde_source *source,
                             void (*take)(sonde_kernel_row *row, void *context), void *context,
                             GError **error);
