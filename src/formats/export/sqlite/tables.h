// The two sets of tables in an SQLite export. Making one writes all but its events.
#pragma once

#include "core/report/reader.h"
#include "formats/export/sqlite/store.h"

// Those of Nsight Systems, which take the events that they have a place for.
typedef struct sonde_nsys_tables sonde_nsys_tables;

sonde_nsys_tables *sonde_nsys_tables_new(sonde_store *store, sonde_report *report);
void sonde_nsys_tables_add(sonde_nsys_tables *tables, const sonde_event *event);
void sonde_nsys_tables_free(sonde_nsys_tables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_nsys_tables, sonde_nsys_tables_free)

// Describes processes, threads, devices and the session. Returns the globalTid of each track, by
// id, which the caller frees; that of a device's track is its globalPid.
int64_t *sonde_nsys_write_targets(sonde_store *store, sonde_report *report);

// The SONDE_* tables, which take every event whole.
typedef struct sonde_own_tables sonde_own_tables;

sonde_own_tables *sonde_own_tables_new(sonde_store *store, sonde_report *report);
void sonde_own_tables_add(sonde_own_tables *tables, const sonde_event *event);
void sonde_own_tables_free(sonde_own_tables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_own_tables, sonde_own_tables_free)
