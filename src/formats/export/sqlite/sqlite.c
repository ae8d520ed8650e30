#include "core/base/error.h"
#include "formats/export/export.h"
#include "formats/export/sqlite/tables.h"

static bool run(const sonde_export *request, GError **error)
{
    if (!request->path || !g_file_test(request->path, G_FILE_TEST_IS_REGULAR))
        return sonde_fail(error, SONDE_ERROR_USAGE,
                          "SQLite cannot be written to %s; give a file name with -o",
                          request->label);
    g_autoptr(sonde_store) store = sonde_store_new(request->path, request->label);
    g_autoptr(sonde_nsys_tables) nsys = sonde_nsys_tables_new(store, request->report);
    g_autoptr(sonde_own_tables) own = sonde_own_tables_new(store, request->report);
    for (guint i = 0; i < request->tracks->len; i++) {
        g_autoptr(sonde_cursor) cursor =
            sonde_export_cursor(request, g_array_index(request->tracks, sonde_track_id, i));
        for (const sonde_event *event;
             !sonde_store_has_failed(store) && (event = sonde_cursor_next(cursor));) {
            sonde_nsys_tables_add(nsys, event);
            sonde_own_tables_add(own, event);
        }
    }
    return sonde_store_finish(store, error);
}

const sonde_exporter sonde_sqlite_exporter = {
    .name = "sqlite",
    .help = "SQLite in the schema of Nsight Systems, with SONDE_* tables for the rest",
    .run = run,
};
