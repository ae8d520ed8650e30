// The rows of a Trace Event file. Each gets a track at once, and its place in the tree at the
// end, since the names that tell what it is may come last. Thread-safe until it is arranged.
#pragma once

#include "formats/import/importer.h"
#include "formats/import/trace_event/dialect.h"

// A pid, or a tid within one, with what the metadata events say of it.
typedef struct sonde_row_label {
    struct sonde_row_label *process; // NULL for a process.
    char *id;
    int64_t number;     // The id, or SONDE_NO_NUMBER.
    json_t *properties; // "name", "labels", "sort_index" and any others.
    json_t *places;     // Where in the file each property was set, since the last one counts.
    // For a process:
    uint32_t host_kinds; // SONDE_BIT mask.
    bool has_device_lane;
    sonde_track_id track;
} sonde_row_label;

typedef enum {
    SONDE_LANE_PLAIN,
    SONDE_LANE_HOST, // Kineto's pids are also device numbers, so a small one may be both.
    SONDE_LANE_COUNTER,
    SONDE_LANE_ENGINE,
} sonde_lane_class;

typedef struct {
    sonde_row_label *thread;
    sonde_lane_class class;
    char *part; // The name of the counter or engine.
    sonde_track_id track;
    bool on_device;
    int64_t device, context;
    uint16_t hints;
} sonde_import_lane;

typedef struct {
    sonde_source *source;
    GMutex lock;
    GHashTable *labels, *lanes_by_key;
    GPtrArray *lanes;
    GString *key;
    unsigned dialects;
} sonde_import_lanes;

sonde_import_lanes *sonde_import_lanes_new(sonde_source *source);
void sonde_import_lanes_free(sonde_import_lanes *lanes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_import_lanes, sonde_import_lanes_free)

// The lane of events like this one. Sets the event's track and a fresh shape hint.
const sonde_import_lane *sonde_import_lanes_place(sonde_import_lanes *lanes, sonde_text pid,
                                                  sonde_text tid, sonde_description *description);
sonde_track_id sonde_import_lanes_counter(sonde_import_lanes *lanes, sonde_text pid,
                                          const char *name);

// Sets a property of a thread, or of the process if `tid` is NULL, and takes over `value`.
// `place` is the number of the event in the file.
void sonde_import_lanes_set(sonde_import_lanes *lanes, sonde_text pid, const sonde_text *tid,
                            const char *property, json_t *value, uint64_t place);

// Builds the tree of processes, threads, devices and streams. Reads the source's metadata.
void sonde_import_lanes_arrange(sonde_import_lanes *lanes);
