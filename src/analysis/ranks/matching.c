#include "analysis/ranks/matching.h"

#include <xxhash.h>

#include "analysis/links/links.h"
#include "analysis/links/self_time.h"
#include "analysis/rules/devices.h"
#include "core/base/intervals.h"

#define COLLECTIVE_KINDS (SONDE_BIT(SONDE_KIND_KERNEL) | SONDE_BIT(SONDE_KIND_COLLECTIVE))
#define ARRIVAL_KEYS 3

static void clear_member(gpointer data)
{
    g_array_unref(((sonde_member *)data)->tracks);
}

static gint by_rank(gconstpointer first, gconstpointer second)
{
    const sonde_member *a = first, *b = second;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static sonde_member *member_of(GArray *members, sonde_report *report, sonde_track_id track)
{
    sonde_member key = {.rank = sonde_report_track(report, track)->info.rank};
    guint index;
    return g_array_binary_search(members, &key, by_rank, &index)
               ? &g_array_index(members, sonde_member, index)
               : NULL;
}

static void add_track(sonde_member *member, sonde_report *report, const sonde_track *track)
{
    if (!sonde_track_is_active(track))
        return;
    g_array_append_val(member->tracks, track->id);
    member->extent = sonde_range_hull(member->extent, track->extent);
    // A thread that only carries out collectives is a library's worker.
    if (!track->device && track->kinds != SONDE_BIT(SONDE_KIND_COLLECTIVE) &&
        track->event_count > sonde_report_track(report, member->main_thread)->event_count)
        member->main_thread = track->id;
}

// Ranks may begin to record at different steps; counting must start at the same one.
static void start_at_common_step(GArray *members, sonde_report *report)
{
    g_autoptr(GArray) steps = sonde_steps_find(report, &SONDE_NO_FILTER);
    int64_t common = INT64_MIN;
    for (guint i = 0; i < steps->len; i++) {
        const sonde_step *step = &g_array_index(steps, sonde_step, i);
        if (i == 0 || step->process != step[-1].process)
            common = MAX(common, step->number);
    }
    for (guint i = 0; i < steps->len; i++) {
        const sonde_step *step = &g_array_index(steps, sonde_step, i);
        sonde_member *member = member_of(members, report, step->span.track);
        if (!member || step->number != common)
            continue;
        member->starts_early = i > 0 && step->process == step[-1].process;
        member->extent.start_ns = step->span.start_ns;
        if (!sonde_report_track(report, step->span.track)->device)
            member->main_thread = step->span.track;
    }
}

GArray *sonde_members_find(sonde_report *report)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(sonde_member));
    g_array_set_clear_func(members, clear_member);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    uint32_t track_count = sonde_report_track_count(report);
    for (sonde_track_id id = 1; id <= track_count; id++) {
        const sonde_track *track = sonde_report_track(report, id);
        if (track->info.rank == SONDE_NO_RANK || !(track->kinds & COLLECTIVE_KINDS) ||
            !g_hash_table_add(seen, GINT_TO_POINTER(track->info.rank)))
            continue;
        sonde_member member = {.rank = track->info.rank,
                               .tracks = g_array_new(FALSE, FALSE, sizeof id),
                               .extent = SONDE_NO_TIME};
        g_array_append_val(members, member);
    }
    if (members->len < 2)
        return g_array_set_size(members, 0);
    g_array_sort(members, by_rank);
    for (sonde_track_id id = 1; id <= track_count; id++) {
        sonde_member *member = member_of(members, report, id);
        if (member)
            add_track(member, report, sonde_report_track(report, id));
    }
    start_at_common_step(members, report);
    return members;
}

typedef struct {
    void (*work)(guint index, void *context);
    void *context;
} mapping;

static void map_one(gpointer position, gpointer data)
{
    const mapping *map = data;
    map->work(GPOINTER_TO_UINT(position) - 1, map->context);
}

void sonde_members_map(const GArray *members, void (*work)(guint index, void *context),
                       void *context)
{
    mapping map = {work, context};
    GThreadPool *pool = g_thread_pool_new(map_one, &map, g_get_num_processors(), FALSE, NULL);
    for (guint i = 0; i < members->len; i++)
        g_thread_pool_push(pool, GUINT_TO_POINTER(i + 1), NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
}

typedef enum {
    NOT_COLLECTIVE, // Between two ranks, or a call that does not wait.
    ROOTED,         // Some ranks may leave before others come.
    BARRIER,
    EQUAL_BARRIER, // With the same size on every rank.
    UNKNOWN_OPERATION,
} operation_shape;

// Libraries spell these all_reduce, AllReduce or Allreduce.
static operation_shape shape_of(sonde_text operation)
{
    static const struct {
        const char *word;
        operation_shape shape;
    } words[] = {
        {"mpii", NOT_COLLECTIVE},    {"allreduce", EQUAL_BARRIER},
        {"allgather", BARRIER},      {"alltoall", BARRIER},
        {"reducescatter", BARRIER},  {"barrier", BARRIER},
        {"send", NOT_COLLECTIVE},    {"recv", NOT_COLLECTIVE},
        {"receive", NOT_COLLECTIVE}, {"broadcast", ROOTED},
        {"bcast", ROOTED},           {"reduce", ROOTED},
        {"gather", ROOTED},          {"scatter", ROOTED},
    };
    char letters[64] = "";
    for (size_t i = 0, length = 0; i < operation.length && length < sizeof letters - 1; i++) {
        if (g_ascii_isalpha(operation.data[i]))
            letters[length++] = g_ascii_tolower(operation.data[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (strstr(letters, words[i].word))
            return words[i].shape;
    }
    return UNKNOWN_OPERATION;
}

static uint64_t hash_text(sonde_text text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text.data, text.length, seed);
}

// Counters by a 64-bit key. Returns the counter, which starts at `initial`.
static int64_t *counter_of(GHashTable *counters, int64_t key, int64_t initial)
{
    int64_t *entry = g_hash_table_lookup(counters, &key);
    if (!entry) {
        const int64_t fresh[] = {key, initial};
        g_hash_table_add(counters, entry = g_memdup2(fresh, sizeof fresh));
    }
    return &entry[1];
}

static GHashTable *new_counters(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

// An MPI handle means nothing outside its process, so it stands for its place in order of first
// use.
static uint64_t identify_communicator(const sonde_event *event, GHashTable *handles)
{
    uint64_t name = hash_text(sonde_event_text(event, SONDE_ARG_COMMUNICATOR), 0);
    return event->api == SONDE_API_MPI
               ? (uint64_t)*counter_of(handles, name, g_hash_table_size(handles))
               : name;
}

static bool describe(const sonde_event *event, bool on_device, GHashTable *handles,
                     sonde_arrival *arrival)
{
    if (event->kind != SONDE_KIND_COLLECTIVE && !(event->flags & SONDE_FLAG_COMMUNICATION))
        return false;
    sonde_text operation = sonde_event_text(event, SONDE_ARG_COLLECTIVE);
    if (operation.length == 0)
        operation = event->name;
    operation_shape shape = shape_of(operation);
    int64_t sequence = sonde_event_int(event, SONDE_ARG_SEQUENCE, -1);
    if (shape == NOT_COLLECTIVE || (shape == UNKNOWN_OPERATION && !on_device && sequence < 0))
        return false;
    uint64_t communicator = 2 * identify_communicator(event, handles) + (sequence < 0);
    *arrival = (sonde_arrival){.series = (int64_t)hash_text(operation, communicator),
                               .number = sequence,
                               .span = {event->start_ns, sonde_event_end(event)},
                               .event_id = event->id,
                               .is_barrier = shape != ROOTED,
                               .by_order = sequence < 0};
    if (shape == EQUAL_BARRIER && arrival->by_order)
        arrival->size_hash = hash_text(sonde_event_text(event, SONDE_ARG_SHAPES),
                                       sonde_event_int(event, SONDE_ARG_BYTES, 0));
    return true;
}

typedef struct {
    sonde_report *report;
    const GArray *members;
    GMutex lock; // Of the sorter.
    sonde_sorter *arrivals;
} reading;

static void read_member(guint index, void *context)
{
    reading *job = context;
    const sonde_member *member = &g_array_index(job->members, sonde_member, index);
    g_autoptr(GHashTable) counts = new_counters();
    g_autoptr(GHashTable) handles = new_counters();
    g_autoptr(sonde_cursor) cursor = sonde_spans_on(job->report, member->tracks,
                                                    (sonde_selection){.kinds = COLLECTIVE_KINDS,
                                                                      .args = SONDE_ARGS_CANONICAL,
                                                                      .ordered = true});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        sonde_arrival arrival;
        if ((member->starts_early && event->start_ns < member->extent.start_ns) ||
            !describe(event, sonde_report_track(job->report, event->track)->device, handles,
                      &arrival))
            continue;
        arrival.member = index;
        if (arrival.by_order)
            arrival.number = (*counter_of(counts, arrival.series, 0))++;
        g_mutex_lock(&job->lock);
        sonde_sorter_add(job->arrivals, &arrival);
        g_mutex_unlock(&job->lock);
    }
}

sonde_sorter *sonde_arrivals_read(sonde_report *report, const GArray *members)
{
    reading job = {.report = report,
                   .members = members,
                   .arrivals =
                       sonde_sorter_new(sizeof(sonde_arrival), ARRIVAL_KEYS, SONDE_SORTER_BUDGET)};
    g_mutex_init(&job.lock);
    sonde_members_map(members, read_member, &job);
    g_mutex_clear(&job.lock);
    return job.arrivals;
}

bool sonde_matcher_init(sonde_matcher *matcher, sonde_sorter *arrivals, GError **error)
{
    if (!sonde_sorter_rewind(arrivals, error))
        return false;
    *matcher = (sonde_matcher){.arrivals = arrivals,
                               .ahead = sonde_sorter_next(arrivals),
                               .group = g_array_new(FALSE, FALSE, sizeof(sonde_arrival))};
    return true;
}

bool sonde_matcher_next(sonde_matcher *matcher)
{
    GArray *group = g_array_set_size(matcher->group, 0);
    for (; matcher->ahead; matcher->ahead = sonde_sorter_next(matcher->arrivals)) {
        const sonde_arrival *next = matcher->ahead;
        sonde_arrival *last =
            group->len ? &g_array_index(group, sonde_arrival, group->len - 1) : NULL;
        if (last && (last->series != next->series || last->number != next->number))
            break;
        // A coalesced collective is several kernels with one sequence number.
        if (last && last->member == next->member)
            last->span = sonde_range_hull(last->span, next->span);
        else
            g_array_append_vals(group, next, 1);
    }
    return group->len > 0;
}

bool sonde_matcher_agrees(const sonde_matcher *matcher)
{
    const sonde_arrival *group = (const sonde_arrival *)matcher->group->data;
    for (guint i = 1; i < matcher->group->len; i++) {
        if (group[i].size_hash != group[0].size_hash)
            return false;
    }
    return matcher->group->len > 1;
}

void sonde_matcher_clear(sonde_matcher *matcher)
{
    g_clear_pointer(&matcher->group, g_array_unref);
}
