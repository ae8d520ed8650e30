// The tracks of one process and its threads. They outlast an exec.
#pragma once

#include "collect/record/session.h"
#include "collect/wire/records.h"

typedef struct {
    sonde_session *session;
    sonde_track_id process;
    GHashTable *by_tid;
    uint16_t last_hint; // Of the writer's shape hints, which hold for a track.
} sonde_threads;

void sonde_threads_init(sonde_threads *threads, sonde_session *session, int32_t pid);
void sonde_threads_clear(sonde_threads *threads);
// Names the process after the program that it now runs, and lets its threads be named anew.
void sonde_threads_start_program(sonde_threads *threads, const char *name);

sonde_track_id sonde_threads_track(sonde_threads *threads, int32_t tid);
void sonde_threads_name(sonde_threads *threads, int32_t tid, sonde_name_rank rank,
                        const char *name);
