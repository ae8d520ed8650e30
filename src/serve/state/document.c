#include "serve/state/document.h"

#include <sys/stat.h>

#include "formats/import/import.h"
#include "serve/http/values.h"
#include "serve/state/recent.h"

char *sonde_document_stamp(const char *const paths[])
{
    GString *stamp = g_string_new(NULL);
    for (const char *const *path = paths; *path; path++) {
        struct stat status = {0};
        stat(*path, &status);
        g_string_append_printf(stamp, "%s\n%jd %jd.%ld\n", *path, (intmax_t)status.st_size,
                               (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    }
    return g_string_free(stamp, FALSE);
}

static void note_progress(uint64_t done, uint64_t total, void *context)
{
    sonde_document *document = context;
    g_atomic_int_set(&document->progress_permille,
                     total ? (int)(MIN(done, total) * 1000 / total) : -1);
}

static void link_tracks(sonde_document *document)
{
    uint32_t count = sonde_report_track_count(document->report);
    document->first_child = g_new0(sonde_track_id, count + 1);
    document->next_sibling = g_new0(sonde_track_id, count + 1);
    for (sonde_track_id id = count; id > 0; id--) {
        sonde_track_id parent = sonde_report_track(document->report, id)->info.parent;
        document->next_sibling[id] = document->first_child[parent];
        document->first_child[parent] = id;
    }
}

static void *open_in_thread(void *context)
{
    g_autoptr(sonde_document) document = context;
    const char *const *paths = (const char *const *)document->paths;
    sonde_import_options options = {.progress = note_progress, .context = document};
    document->report = sonde_open(paths, &options, &document->error);
    if (document->report) {
        link_tracks(document);
        sonde_recent_add(paths);
    }
    g_atomic_int_set(&document->state,
                     document->report ? SONDE_DOCUMENT_READY : SONDE_DOCUMENT_FAILED);
    return NULL;
}

sonde_document *sonde_document_open(int64_t id, const char *const paths[])
{
    sonde_document *document = g_atomic_rc_box_new0(sonde_document);
    document->id = id;
    document->paths = g_strdupv((char **)paths);
    document->stamp = sonde_document_stamp(paths);
    document->progress_permille = -1;
    g_mutex_init(&document->lists_lock);
    g_mutex_init(&document->analysis_lock);
    g_thread_unref(g_thread_new("open", open_in_thread, sonde_document_ref(document)));
    return document;
}

sonde_document *sonde_document_ref(sonde_document *document)
{
    return g_atomic_rc_box_acquire(document);
}

static void clear_document(void *memory)
{
    sonde_document *document = memory;
    g_datalist_clear(&document->shared);
    g_clear_pointer(&document->lists, g_ptr_array_unref);
    g_mutex_clear(&document->lists_lock);
    g_mutex_clear(&document->analysis_lock);
    g_free(document->first_child);
    g_free(document->next_sibling);
    sonde_report_free(document->report);
    g_clear_error(&document->error);
    g_free(document->stamp);
    g_strfreev(document->paths);
}

void sonde_document_unref(sonde_document *document)
{
    if (document)
        g_atomic_rc_box_release_full(document, clear_document);
}

sonde_document_state sonde_document_get_state(const sonde_document *document)
{
    return g_atomic_int_get(&document->state);
}

json_t *sonde_document_status(const sonde_document *document)
{
    static const char *const states[] = {"opening", "ready", "failed"};
    sonde_document_state state = sonde_document_get_state(document);
    int permille = g_atomic_int_get(&document->progress_permille);
    return json_pack(
        "{sI so ss so? so?}", "id", (json_int_t)document->id, "paths",
        sonde_json_strings((const char *const *)document->paths, g_strv_length(document->paths)),
        "state", states[state], "progress", permille < 0 ? NULL : json_real(permille / 1000.0),
        "error",
        state == SONDE_DOCUMENT_FAILED ? sonde_json_string(document->error->message) : NULL);
}

sonde_range sonde_document_extent(const sonde_document *document)
{
    sonde_range extent = sonde_report_extent(document->report);
    extent.end_ns += extent.end_ns < INT64_MAX;
    return extent;
}

void sonde_document_add_tree(const sonde_document *document, sonde_track_id root, GArray *tracks)
{
    for (sonde_track_id id = root;;) {
        if (sonde_report_track(document->report, id)->event_count > 0)
            g_array_append_val(tracks, id);
        if (document->first_child[id]) {
            id = document->first_child[id];
            continue;
        }
        while (id != root && !document->next_sibling[id])
            id = sonde_report_track(document->report, id)->info.parent;
        if (id == root)
            return;
        id = document->next_sibling[id];
    }
}
