#include "analysis/ranks/ranks.h"

#include "analysis/ranks/clocks.h"
#include "analysis/ranks/lateness.h"
#include "analysis/stats/tally.h"
#include "core/base/intervals.h"

// A rank is slow if it delays the job by this share of its length,
#define SLOW_SHARE 0.05
// and by this many times the mean of the other ranks. Jitter spreads the delay over all of them.
#define SLOW_RATIO 3
// A busy machine also favours one process for a while. So a delay without a marked, repeated cause
// must be this share of the job, or this many times the scatter of the collectives' ends.
#define UNDOUBTED_SHARE 0.3
#define UNDOUBTED_JITTERS 20

typedef struct {
    sonde_job job;
    sonde_range range;
    GArray *members;
    sonde_sorter *arrivals;
    sonde_clock *clocks; // Per member.
} job_state;

enum {
    WAITING,
    TRANSFER,
    DELAYING,
};

// A stretch of one rank's time. They overlap where collectives do, and are swept in this order.
typedef struct {
    int64_t member;
    sonde_range range;
    int64_t layer;
} stretch;

#define STRETCH_KEYS 2

// One collective on the common clock.
typedef struct {
    sonde_collective whole;
    const sonde_arrival *last;
    int64_t *waits_ns; // Per arrival.
} split;

static sonde_range aligned(const job_state *state, const sonde_arrival *arrival)
{
    int64_t ahead_ns = sonde_clock_ahead(&state->clocks[arrival->member], arrival->span.end_ns);
    return (sonde_range){arrival->span.start_ns - ahead_ns, arrival->span.end_ns - ahead_ns};
}

// False if the arrivals cannot be of one collective.
static bool split_collective(const job_state *state, const sonde_matcher *matcher, split *out)
{
    const sonde_arrival *group = (const sonde_arrival *)matcher->group->data;
    guint count = matcher->group->len;
    int64_t first_start = INT64_MAX, last_start = INT64_MIN, first_end = INT64_MAX, longest = 0;
    out->last = group;
    for (guint i = 0; i < count; i++) {
        sonde_range span = aligned(state, &group[i]);
        if (span.start_ns > last_start) {
            last_start = span.start_ns;
            out->last = &group[i];
        }
        first_start = MIN(first_start, span.start_ns);
        first_end = MIN(first_end, span.end_ns);
        longest = MAX(longest, sonde_range_length(span) + state->clocks[group[i].member].error_ns);
    }
    out->whole = (sonde_collective){
        .start_ns = first_start,
        .skew_ns = last_start - first_start,
        .number = group->number,
        .event_id = out->last->event_id,
        .last_rank = g_array_index(state->members, sonde_member, out->last->member).rank,
        .rank_count = count};
    for (guint i = 0; i < count; i++) {
        sonde_range span = aligned(state, &group[i]);
        bool was_held = group->is_barrier || span.end_ns >= last_start;
        out->waits_ns[i] = was_held ? MIN(last_start, span.end_ns) - span.start_ns : 0;
        sonde_accumulate(&out->whole.waiting_ns, out->waits_ns[i]);
        sonde_accumulate(&out->whole.transfer_ns, sonde_range_length(span) - out->waits_ns[i]);
    }
    bool one_left_early = group->is_barrier && last_start - first_end > longest;
    return sonde_matcher_agrees(matcher) && !one_left_early;
}

static bool is_in_range(const job_state *state, const split *parts)
{
    return parts->whole.start_ns >= state->range.start_ns &&
           parts->whole.start_ns < state->range.end_ns;
}

static void add_stretch(sonde_sorter *stretches, int64_t member, int64_t layer, sonde_range range)
{
    if (sonde_range_length(range) > 0)
        sonde_sorter_add(stretches, &(stretch){member, range, layer});
}

// Also widens `covered`, per member, to the time that it spent getting to and in the collective.
static void account(job_state *state, const GArray *group, split *parts, sonde_sorter *stretches,
                    sonde_range *covered)
{
    sonde_rank_summary *summaries = (sonde_rank_summary *)state->job.ranks->data;
    for (guint i = 0; i < group->len; i++) {
        const sonde_arrival *arrival = &g_array_index(group, sonde_arrival, i);
        sonde_range span = arrival->span;
        int64_t all_came = span.start_ns + parts->waits_ns[i];
        add_stretch(stretches, arrival->member, WAITING, (sonde_range){span.start_ns, all_came});
        add_stretch(stretches, arrival->member, TRANSFER, (sonde_range){all_came, span.end_ns});
        summaries[arrival->member].collectives++;
        covered[arrival->member] = sonde_range_hull(covered[arrival->member], span);
    }
    // What precedes the rank's own recording is a late start of the profiler, not of the rank.
    const sonde_arrival *last = parts->last;
    int64_t typical_wait = sonde_sort_for_median(parts->waits_ns, group->len);
    sonde_range delay = sonde_range_intersect(
        (sonde_range){last->span.start_ns - typical_wait, last->span.start_ns},
        g_array_index(state->members, sonde_member, last->member).extent);
    sonde_rank_summary *late = &summaries[last->member];
    add_stretch(stretches, last->member, DELAYING, delay);
    late->times_last += sonde_range_length(delay) > 0;
    if (sonde_range_length(delay) > sonde_range_length(late->worst))
        late->worst = delay;
}

static void take_pieces(sonde_sweep *sweep, int64_t until_ns, sonde_rank_summary *summary)
{
    for (sonde_piece piece; sonde_sweep_next(sweep, until_ns, &piece);) {
        int64_t length = sonde_range_length(piece.range);
        if (piece.layers & SONDE_BIT(TRANSFER))
            summary->transfer_ns += length;
        else if (piece.layers & SONDE_BIT(WAITING))
            summary->waiting_ns += length;
        if (piece.layers & SONDE_BIT(DELAYING))
            summary->delay_ns += length;
    }
}

static bool add_up(sonde_sorter *stretches, GArray *summaries, GError **error)
{
    if (!sonde_sorter_rewind(stretches, error))
        return false;
    const stretch *next = sonde_sorter_next(stretches);
    for (guint member = 0; member < summaries->len; member++) {
        sonde_rank_summary *summary = &g_array_index(summaries, sonde_rank_summary, member);
        sonde_sweep sweep = {0};
        for (; next && next->member == member; next = sonde_sorter_next(stretches)) {
            take_pieces(&sweep, next->range.start_ns, summary);
            sonde_sweep_add(&sweep, next->layer, next->range);
        }
        take_pieces(&sweep, sonde_sweep_reach(&sweep), summary);
    }
    return true;
}

// Narrows each member to the filter, and to its last matched collective.
static void settle_extents(job_state *state, const sonde_range *covered)
{
    for (guint i = 0; i < state->members->len; i++) {
        sonde_range *extent = &g_array_index(state->members, sonde_member, i).extent;
        int64_t ahead_ns = state->clocks[i].offset_ns;
        if (state->range.start_ns > extent->start_ns - ahead_ns)
            extent->start_ns = MIN(state->range.start_ns, extent->end_ns - ahead_ns) + ahead_ns;
        if (state->range.end_ns < extent->end_ns - ahead_ns)
            extent->end_ns = covered[i].end_ns;
        state->job.window_ns = MAX(state->job.window_ns, sonde_range_length(*extent));
        extent->end_ns = covered[i].end_ns;
    }
}

static bool summarise(job_state *state, GError **error)
{
    g_auto(sonde_matcher) matcher = {0};
    if (!sonde_matcher_init(&matcher, state->arrivals, error))
        return false;
    guint count = state->members->len;
    g_autoptr(sonde_sorter) stretches =
        sonde_sorter_new(sizeof(stretch), STRETCH_KEYS, SONDE_SORTER_BUDGET);
    g_autofree int64_t *waits_ns = g_new(int64_t, count);
    g_autofree sonde_range *covered = g_new(sonde_range, count);
    for (guint i = 0; i < count; i++) {
        covered[i] = SONDE_NO_TIME;
        sonde_rank_summary summary = {.rank = g_array_index(state->members, sonde_member, i).rank,
                                      .clock_offset_ns = state->clocks[i].offset_ns,
                                      .clock_error_ns = state->clocks[i].error_ns};
        g_array_append_val(state->job.ranks, summary);
    }
    while (sonde_matcher_next(&matcher)) {
        split parts = {.waits_ns = waits_ns};
        bool is_matched = split_collective(state, &matcher, &parts);
        if (!is_in_range(state, &parts))
            continue;
        state->job.unmatched += !is_matched;
        state->job.matched += is_matched;
        state->job.matched_by_order += is_matched && parts.last->by_order;
        if (is_matched)
            account(state, matcher.group, &parts, stretches, covered);
    }
    settle_extents(state, covered);
    return add_up(stretches, state->job.ranks, error);
}

// Returns whether any rank is suspected.
static bool suspect(sonde_job *job)
{
    bool any = false;
    sonde_rank_summary *ranks = (sonde_rank_summary *)job->ranks->data;
    double total_ns = 0;
    for (guint i = 0; i < job->ranks->len; i++)
        total_ns += ranks[i].delay_ns;
    for (sonde_rank_summary *rank = ranks; rank < ranks + job->ranks->len; rank++) {
        double others_ns = (total_ns - rank->delay_ns) / (job->ranks->len - 1);
        rank->is_slow =
            rank->delay_ns > SLOW_SHARE * job->window_ns && rank->delay_ns > SLOW_RATIO * others_ns;
        any |= rank->is_slow;
    }
    return any;
}

static bool is_beyond_doubt(const sonde_rank_summary *rank, const sonde_job *job, double jitter_ns)
{
    bool is_marked =
        rank->cause.place == SONDE_LATE_DEVICE || rank->cause.excess_ns > rank->cause.usual_ns;
    bool is_repeated = rank->delay_ns / 2 > sonde_range_length(rank->worst);
    return (is_marked && is_repeated) || rank->delay_ns > UNDOUBTED_SHARE * job->window_ns ||
           rank->delay_ns > UNDOUBTED_JITTERS * jitter_ns * rank->times_last;
}

static void blame(sonde_job *job)
{
    sonde_rank_summary *ranks = (sonde_rank_summary *)job->ranks->data;
    double jitter_ns = 0;
    for (guint i = 1; i < job->ranks->len; i++)
        jitter_ns += (double)ranks[i].clock_error_ns / (job->ranks->len - 1);
    for (sonde_rank_summary *rank = ranks; rank < ranks + job->ranks->len; rank++) {
        rank->is_slow = rank->is_slow && is_beyond_doubt(rank, job, jitter_ns);
        if (rank->is_slow && (!job->slowest || rank->delay_ns > job->slowest->delay_ns))
            job->slowest = rank;
    }
}

static bool analyse(job_state *state, sonde_report *report, GError **error)
{
    state->arrivals = sonde_arrivals_read(report, state->members);
    if (sonde_sorter_count(state->arrivals) == 0)
        return true;
    state->clocks = g_new(sonde_clock, state->members->len);
    if (!sonde_clocks_fit(state->arrivals, state->clocks, state->members->len, error) ||
        !summarise(state, error))
        return false;
    if (suspect(&state->job))
        sonde_explain_lateness(report, state->members, state->job.ranks);
    blame(&state->job);
    return true;
}

static void clear_summary(gpointer data)
{
    g_free(((sonde_rank_summary *)data)->cause.text);
}

static void free_state(gpointer data)
{
    job_state *state = data;
    g_array_unref(state->job.ranks);
    g_array_unref(state->members);
    sonde_sorter_free(state->arrivals);
    g_free(state->clocks);
    g_free(state);
}

const sonde_job *sonde_job_of(sonde_report *report, const sonde_filter *filter, GData **shared,
                              GError **error)
{
    static const char key[] = "job";
    job_state *state = g_datalist_get_data(shared, key);
    if (state)
        return &state->job;
    state = g_new0(job_state, 1);
    state->job.ranks = g_array_new(FALSE, FALSE, sizeof(sonde_rank_summary));
    g_array_set_clear_func(state->job.ranks, clear_summary);
    // Matching needs every rank and all of time; the filter only picks among the results.
    state->range = filter->range;
    state->members = sonde_members_find(report);
    if (state->members->len > 0 && !analyse(state, report, error)) {
        free_state(state);
        return NULL;
    }
    g_datalist_set_data_full(shared, key, state, free_state);
    return &state->job;
}

bool sonde_job_visit(const sonde_job *job,
                     void (*visit)(const sonde_collective *collective, void *context),
                     void *context, GError **error)
{
    const job_state *state = (const job_state *)job;
    if (job->matched == 0)
        return true;
    g_auto(sonde_matcher) matcher = {0};
    if (!sonde_matcher_init(&matcher, state->arrivals, error))
        return false;
    g_autofree int64_t *waits_ns = g_new(int64_t, state->members->len);
    while (sonde_matcher_next(&matcher)) {
        split parts = {.waits_ns = waits_ns};
        if (split_collective(state, &matcher, &parts) && is_in_range(state, &parts))
            visit(&parts.whole, context);
    }
    return true;
}
