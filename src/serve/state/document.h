// A report that is open, or being opened on a thread of its own.
#pragma once

#include "serve/http/call.h"

typedef enum {
    SONDE_DOCUMENT_OPENING,
    SONDE_DOCUMENT_READY,
    SONDE_DOCUMENT_FAILED,
} sonde_document_state;

struct sonde_document {
    int64_t id;
    GStrv paths;           // Absolute.
    char *stamp;           // Differs once the files have changed.
    int state;             // Atomic; setting it publishes the fields of the next group.
    int progress_permille; // Atomic; -1 while unknown.

    GError *error;
    sonde_report *report;
    sonde_track_id *first_child, *next_sibling; // By track; 0 stands above the roots.

    GMutex lists_lock;
    GPtrArray *lists; // Recently used event lists; see timeline/event_list.h.

    GMutex analysis_lock; // Analyses run one at a time, which bounds their memory.
    GData *shared;        // Their costly results for the whole report.
};

// Caller frees.
char *sonde_document_stamp(const char *const paths[]);

sonde_document *sonde_document_open(int64_t id, const char *const paths[]);
sonde_document *sonde_document_ref(sonde_document *document);
void sonde_document_unref(sonde_document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_document, sonde_document_unref)

sonde_document_state sonde_document_get_state(const sonde_document *document);
json_t *sonde_document_status(const sonde_document *document);

// The rest need a document that is ready.

// Never empty, and holds an instant at the very end too.
sonde_range sonde_document_extent(const sonde_document *document);
// Appends the sonde_track_id of each track with events at or below `root`.
void sonde_document_add_tree(const sonde_document *document, sonde_track_id root, GArray *tracks);
