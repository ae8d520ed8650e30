#include "collect/record/threads.h"

typedef struct {
    sonde_track_id track;
    sonde_name_rank rank;
} thread;

void sonde_threads_init(sonde_threads *threads, sonde_session *session, int32_t pid)
{
    sonde_track_info info = sonde_track_new(session->host, SONDE_TRACK_PROCESS, pid, NULL);
    *threads = (sonde_threads){session, sonde_session_add_track(session, &info),
                               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    session->process_count++;
}

void sonde_threads_clear(sonde_threads *threads)
{
    g_hash_table_unref(threads->by_tid);
}

static void forget_rank(void *tid, void *known, void *unused)
{
    ((thread *)known)->rank = SONDE_NAME_INHERITED;
}

void sonde_threads_start_program(sonde_threads *threads, const char *name)
{
    sonde_session_name_track(threads->session, threads->process, name);
    g_hash_table_foreach(threads->by_tid, forget_rank, NULL);
}

static thread *find_thread(sonde_threads *threads, int32_t tid)
{
    thread *known = g_hash_table_lookup(threads->by_tid, GINT_TO_POINTER(tid));
    if (!known) {
        sonde_track_info info = sonde_track_new(threads->process, SONDE_TRACK_THREAD, tid, NULL);
        known = g_new0(thread, 1);
        known->track = sonde_session_add_track(threads->session, &info);
        g_hash_table_insert(threads->by_tid, GINT_TO_POINTER(tid), known);
        threads->session->thread_count++;
    }
    return known;
}

sonde_track_id sonde_threads_track(sonde_threads *threads, int32_t tid)
{
    return find_thread(threads, tid)->track;
}

void sonde_threads_name(sonde_threads *threads, int32_t tid, sonde_name_rank rank, const char *name)
{
    thread *known = find_thread(threads, tid);
    if (rank >= known->rank) {
        known->rank = rank;
        sonde_session_name_track(threads->session, known->track, name);
    }
}
