// The GError domain. A message names what failed, on what, and what to try.
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SONDE_ERROR (sonde_error_quark())

typedef enum {
    SONDE_ERROR_USAGE,   // The request itself is wrong.
    SONDE_ERROR_INPUT,   // A file cannot be understood.
    SONDE_ERROR_LIMIT,   // Input is past a stated limit.
    SONDE_ERROR_SYSTEM,  // The system refused.
    SONDE_ERROR_MISSING, // A tool, library or device is absent.
} sonde_error_code;

GQuark sonde_error_quark(void);

// Both return false, so that a failing path is one statement. The second appends errno's text.
bool sonde_fail(GError **error, sonde_error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool sonde_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
