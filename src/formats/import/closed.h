// Formats that only their vendor's exporter can read.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "core/base/text.h"

typedef struct sonde_closed_format sonde_closed_format;

// NULL if it is none of them.
const sonde_closed_format *sonde_closed_file(const char *path, sonde_text head);
const sonde_closed_format *sonde_closed_folder(const char *path);

// Runs the exporter, which may write into the empty folder `scratch`, and gives the path of what
// it made. Without the exporter, the error gives the command to run elsewhere. Caller frees.
char *sonde_closed_convert(const sonde_closed_format *format, const char *path, const char *scratch,
                           GError **error);
