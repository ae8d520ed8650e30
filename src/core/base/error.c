#include "core/base/error.h"

#include <errno.h>

GQuark sonde_error_quark(void)
{
    return g_quark_from_static_string("sonde-error");
}

bool sonde_fail(GError **error, sonde_error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(SONDE_ERROR, code, format, arguments));
    va_end(arguments);
    return false;
}

bool sonde_fail_errno(GError **error, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *action = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return sonde_fail(error, SONDE_ERROR_SYSTEM, "%s: %s", action, g_strerror(cause));
}
