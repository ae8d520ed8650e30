#include "analysis/ranks/lateness.h"

#include "analysis/links/self_time.h"
#include "analysis/rules/devices.h"
#include "analysis/stats/tally.h"
#include "core/base/intervals.h"

// An activity is the cause if its excess is at least the rank's delay over this.
#define CAUSE_DIVISOR 4
#define MAX_NAME_LETTERS 80

typedef struct {
    uint32_t place;   // As in sonde_lateness.
    uint32_t name;    // SONDE_NO_NAME is all of `context`, or all of the device.
    uint32_t context; // The range around it.
    uint8_t action;
    int64_t total_ns;
    int64_t usual_ns; // Of an excess: what the other ranks spent.
} activity;

static guint hash_activity(gconstpointer data)
{
    const activity *key = data;
    return (key->name * 31 + key->context) * 31 + key->place;
}

static gboolean is_same_activity(gconstpointer first, gconstpointer second)
{
    const activity *a = first, *b = second;
    return a->place == b->place && a->name == b->name && a->context == b->context;
}

static GHashTable *new_profile(void)
{
    return g_hash_table_new_full(hash_activity, is_same_activity, g_free, NULL);
}

static void add_activity(GHashTable *profile, activity more)
{
    activity *known = g_hash_table_lookup(profile, &more);
    if (known)
        sonde_accumulate(&known->total_ns, more.total_ns);
    else
        g_hash_table_add(profile, g_memdup2(&more, sizeof more));
}

typedef struct {
    GHashTable *profile;
    bool is_main; // Other threads are merely idle between their spans.
    int64_t untraced_ns;
    // For the main thread: the rank's collectives on host threads, read alongside.
    sonde_cursor *collectives;
    sonde_range collective;
} thread_walk;

// gloo's caller waits for a worker thread in no span of its own. Ranges must come in order.
static int64_t time_outside_collectives(thread_walk *walk, sonde_range range)
{
    int64_t outside_ns = 0;
    while (walk->collectives && range.start_ns < range.end_ns) {
        if (walk->collective.end_ns <= range.start_ns) {
            const sonde_event *next = sonde_cursor_next(walk->collectives);
            walk->collective = next ? (sonde_range){next->start_ns, sonde_event_end(next)}
                                    : (sonde_range){INT64_MAX, INT64_MAX};
            continue;
        }
        outside_ns +=
            sonde_range_overlap(range, (sonde_range){INT64_MIN, walk->collective.start_ns});
        range.start_ns = walk->collective.end_ns;
    }
    return outside_ns + sonde_range_length(range);
}

// Waiting for the device or for other ranks is the symptom.
static bool is_symptom(const sonde_self_piece *piece)
{
    return (piece->kinds & SONDE_BIT(SONDE_KIND_COLLECTIVE)) ||
           piece->action == SONDE_ACTION_SYNC_DEVICE || piece->action == SONDE_ACTION_SYNC_STREAM ||
           piece->action == SONDE_ACTION_SYNC_EVENT;
}

static void add_piece(const sonde_self_piece *piece, void *context)
{
    thread_walk *walk = context;
    int64_t length = piece->kind == SONDE_KIND_OPERATOR
                         ? sonde_range_length(piece->range)
                         : time_outside_collectives(walk, piece->range);
    if (piece->name == SONDE_NO_NAME) {
        walk->untraced_ns += walk->is_main ? length : 0;
        return;
    }
    // What follows tells a late rank's own work from the others' wait for it.
    if (walk->untraced_ns)
        add_activity(walk->profile, (activity){SONDE_LATE_UNTRACED, piece->name, SONDE_NO_NAME,
                                               .total_ns = walk->untraced_ns});
    walk->untraced_ns = 0;
    if (is_symptom(piece))
        return;
    activity spent = {SONDE_LATE_HOST, piece->name, piece->context, piece->action, length};
    add_activity(walk->profile, spent);
    spent.name = SONDE_NO_NAME;
    if (piece->context != SONDE_NO_NAME)
        add_activity(walk->profile, spent);
}

static void add_host_work(GHashTable *profile, sonde_report *report, const sonde_member *member)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(sonde_track_id));
    for (guint i = 0; i < member->tracks->len; i++) {
        sonde_track_id track = g_array_index(member->tracks, sonde_track_id, i);
        if (!sonde_report_track(report, track)->device)
            g_array_append_val(threads, track);
    }
    g_autoptr(sonde_cursor) collectives = sonde_spans_on(
        report, threads,
        (sonde_selection){.kinds = SONDE_BIT(SONDE_KIND_COLLECTIVE), .ordered = true});
    for (guint i = 0; i < threads->len; i++) {
        sonde_track_id thread = g_array_index(threads, sonde_track_id, i);
        bool is_main = thread == member->main_thread;
        thread_walk walk = {profile, is_main, .collectives = is_main ? collectives : NULL,
                            .collective = SONDE_NO_TIME};
        sonde_self_time_walk(report, thread, SONDE_HOST_ACTIVITY, member->extent, add_piece, &walk);
    }
}

static void add_device_work(GHashTable *profile, sonde_report *report, const sonde_member *member)
{
    g_autoptr(sonde_cursor) cursor = sonde_spans_on(
        report, member->tracks,
        (sonde_selection){.kinds = SONDE_DEVICE_WORK & ~SONDE_BIT(SONDE_KIND_COLLECTIVE),
                          .without_flags = SONDE_FLAG_COMMUNICATION,
                          .range = &member->extent});
    for (const sonde_event *work; (work = sonde_cursor_next(cursor));) {
        activity spent = {SONDE_LATE_DEVICE, work->name_id, SONDE_NO_NAME,
                          .total_ns = work->duration_ns};
        add_activity(profile, spent);
        spent.name = SONDE_NO_NAME;
        add_activity(profile, spent);
    }
}

typedef struct {
    sonde_report *report;
    const GArray *members, *summaries;
    GHashTable **of_slow; // Per member.
    GMutex lock;          // Of `of_rest`.
    GHashTable *of_rest;  // The sum over the ranks that are not slow.
    int64_t rest_count;
} comparison;

static void profile_member(guint index, void *context)
{
    comparison *job = context;
    const sonde_member *member = &g_array_index(job->members, sonde_member, index);
    const sonde_rank_summary *summary = &g_array_index(job->summaries, sonde_rank_summary, index);
    if (summary->collectives == 0)
        return;
    g_autoptr(GHashTable) profile = new_profile();
    add_host_work(profile, job->report, member);
    add_device_work(profile, job->report, member);
    if (summary->is_slow) {
        job->of_slow[index] = g_steal_pointer(&profile);
        return;
    }
    g_mutex_lock(&job->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, profile);
    for (gpointer spent; g_hash_table_iter_next(&each, &spent, NULL);)
        add_activity(job->of_rest, *(activity *)spent);
    job->rest_count++;
    g_mutex_unlock(&job->lock);
}

// The activity of this place that most exceeds the other ranks' mean, with that excess as its time.
static activity largest_excess(const comparison *job, GHashTable *profile, uint32_t place,
                               bool is_sum)
{
    activity largest = {0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, profile);
    for (gpointer key; g_hash_table_iter_next(&each, &key, NULL);) {
        activity own = *(activity *)key;
        if (own.place != place || (own.name == SONDE_NO_NAME) != is_sum)
            continue;
        const activity *rest = g_hash_table_lookup(job->of_rest, key);
        own.usual_ns = rest ? rest->total_ns / job->rest_count : 0;
        own.total_ns -= own.usual_ns;
        if (own.total_ns > largest.total_ns)
            largest = own;
    }
    return largest;
}

static activity find_cause(const comparison *job, GHashTable *profile, int64_t delay_ns)
{
    activity device = largest_excess(job, profile, SONDE_LATE_DEVICE, true);
    if (device.total_ns >= delay_ns / 2) {
        device.name = largest_excess(job, profile, SONDE_LATE_DEVICE, false).name;
        return device;
    }
    activity host = largest_excess(job, profile, SONDE_LATE_HOST, false);
    activity range = largest_excess(job, profile, SONDE_LATE_HOST, true);
    if (host.total_ns < range.total_ns / 2) {
        host = range;
        host.name = range.context;
    }
    // The main thread is also outside its spans while it waits for a helper, so a name wins a tie.
    activity untraced = largest_excess(job, profile, SONDE_LATE_UNTRACED, false);
    activity cause = host.total_ns >= untraced.total_ns / 2 ? host : untraced;
    return cause.total_ns >= delay_ns / CAUSE_DIVISOR ? cause : (activity){SONDE_LATE_UNKNOWN};
}

static void append_name(GString *text, const char *before, const char *name)
{
    bool is_long = g_utf8_strlen(name, -1) > MAX_NAME_LETTERS;
    g_string_append(text, before);
    g_string_append_len(text, name,
                        is_long ? g_utf8_offset_to_pointer(name, MAX_NAME_LETTERS) - name : -1);
    g_string_append(text, is_long ? "..." : "");
}

static char *describe(sonde_report *report, const activity *cause)
{
    static const char *const doing[SONDE_ACTION_COUNT] = {
        [SONDE_ACTION_LOAD_DATA] = " loading data,",
        [SONDE_ACTION_SLEEP] = " asleep,",
        [SONDE_ACTION_LOCK] = " waiting for a lock,",
        [SONDE_ACTION_IO] = " on I/O,",
        [SONDE_ACTION_WAIT] = " waiting for a thread,",
        [SONDE_ACTION_ALLOCATE] = " allocating memory,",
    };
    if (cause->place == SONDE_LATE_UNKNOWN)
        return g_strdup("no single activity explains it; a slower or busier host would look so");
    GString *text = g_string_new(NULL);
    const char *name = sonde_report_name(report, cause->name);
    g_string_printf(text, "its %s spent %s more than the other ranks",
                    cause->place == SONDE_LATE_DEVICE ? "device" : "host",
                    sonde_format_time(cause->total_ns).text);
    if (cause->place == SONDE_LATE_DEVICE) {
        append_name(text, " at work, most of all in ", name);
    } else if (cause->place == SONDE_LATE_UNTRACED) {
        append_name(text,
                    " outside any traced call (untraced Python code, a sleep or I/O), just before ",
                    name);
    } else {
        g_string_append(text, doing[cause->action] ? doing[cause->action] : "");
        append_name(text, " in ", name);
        if (cause->context != SONDE_NO_NAME && cause->context != cause->name)
            append_name(text, ", inside ", sonde_report_name(report, cause->context));
    }
    return g_string_free(text, FALSE);
}

void sonde_explain_lateness(sonde_report *report, const GArray *members, GArray *summaries)
{
    g_autofree GHashTable **of_slow = g_new0(GHashTable *, members->len);
    g_autoptr(GHashTable) of_rest = new_profile();
    comparison job = {report, members, summaries, of_slow, .of_rest = of_rest};
    g_mutex_init(&job.lock);
    sonde_members_map(members, profile_member, &job);
    g_mutex_clear(&job.lock);
    for (guint i = 0; i < members->len; i++) {
        g_autoptr(GHashTable) profile = of_slow[i];
        if (!profile)
            continue;
        sonde_rank_summary *summary = &g_array_index(summaries, sonde_rank_summary, i);
        activity cause = find_cause(&job, profile, summary->delay_ns);
        summary->cause = (sonde_lateness){
            .place = cause.place,
            .name = cause.place ? sonde_report_name(report, cause.name) : "",
            .action = cause.action,
            .excess_ns = cause.total_ns,
            .usual_ns = cause.usual_ns,
            .text = describe(report, &cause),
        };
    }
}
