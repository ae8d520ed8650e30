// Reads a .sonde report, in memory that follows its tracks and distinct names, not its events.
//
// An open report is thread-safe; a cursor belongs to one thread. Reading never fails: a chunk
// that turns out damaged is skipped and becomes a problem, so ask for the trust after reading.
// All text is UTF-8 and ends in NUL. Names and categories live as long as the report.
#pragma once

#include <glib.h>

#include "core/report/metadata.h"
#include "core/report/track.h"

typedef struct sonde_report sonde_report;

#define SONDE_MAGIC_SIZE 8

bool sonde_is_report(const void *head, size_t size);

sonde_report *sonde_report_open(const char *path, GError **error);
// Takes over `fd`. `label` names the report in errors.
sonde_report *sonde_report_open_fd(int fd, const char *label, GError **error);
void sonde_report_free(sonde_report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_report, sonde_report_free)

const char *sonde_report_label(const sonde_report *report);
// Borrowed; do not change it.
json_t *sonde_report_meta(const sonde_report *report);
uint64_t sonde_report_event_count(const sonde_report *report);
// From the first start to the last end; {0, 0} without events.
sonde_range sonde_report_extent(const sonde_report *report);
// SONDE_BIT mask of the kinds present.
uint32_t sonde_report_kinds(const sonde_report *report);

// Ids run from 1 to the count. Id 0 gives a blank track, so `track->device` needs no check.
uint32_t sonde_report_track_count(const sonde_report *report);
const sonde_track *sonde_report_track(const sonde_report *report, sonde_track_id id);

// The name behind a sonde_event.name_id.
const char *sonde_report_name(sonde_report *report, uint32_t name_id);

typedef struct {
    bool complete;
    uint64_t lost, repaired;
    json_t *problems; // As sonde_problems_add makes it.
    GStrv warnings;   // A line for the user per problem.
} sonde_trust;

// Checks every chunk, so that the trust also covers those that were not read.
void sonde_report_verify(sonde_report *report);
sonde_trust *sonde_report_trust(sonde_report *report);
void sonde_trust_free(sonde_trust *trust);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_trust, sonde_trust_free)

// Each step decodes more of a chunk.
typedef enum {
    SONDE_ARGS_NONE,
    SONDE_ARGS_CANONICAL, // Those with a meaning.
    SONDE_ARGS_ALL,
} sonde_args_wanted;

// A zeroed selection is every event, without arguments, in no particular order.
typedef struct {
    uint32_t types, kinds;        // SONDE_BIT masks; 0 is all.
    uint16_t without_flags;       // Leaves out events that have any of these.
    const sonde_track_id *tracks; // Exactly these, not those below; NULL is all.
    size_t track_count;
    // Events that overlap it, unclipped; those without duration if they start in it. NULL is all.
    const sonde_range *range;
    sonde_args_wanted args;
    bool ordered; // By start, the longer first, across all selected tracks.
} sonde_selection;

typedef struct sonde_cursor sonde_cursor;

// Keeps no pointer into `selection`.
sonde_cursor *sonde_cursor_new(sonde_report *report, const sonde_selection *selection);
// The event and its arguments are valid until the next call. NULL at the end.
const sonde_event *sonde_cursor_next(sonde_cursor *cursor);
void sonde_cursor_free(sonde_cursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_cursor, sonde_cursor_free)

// A cursor over the one event with this sonde_event.id, or over nothing. Recently used chunks are
// cached, so fetching neighbours is cheap.
sonde_cursor *sonde_cursor_at(sonde_report *report, uint64_t event_id, sonde_args_wanted args);
