#include "analysis/ranks/clocks.h"

#include <stdlib.h>

#include "core/base/order.h"

#define MAX_SAMPLES 128
#define MIN_SAMPLES_FOR_DRIFT 32
// Crystals are good to 100 ppm; a steeper line is no clock's.
#define MAX_DRIFT 1e-3
// A difference within this many median deviations is noise.
#define NOISE_DEVIATIONS 2

typedef struct {
    int64_t time_ns, ahead_ns;
} sample;

// A member against the lowest member of collectives that it shares.
typedef struct {
    int64_t key;
    guint member, base;
    uint64_t seen, stride;
    size_t count;
    sample samples[MAX_SAMPLES];
    sonde_clock fit;
} pairing;

int64_t sonde_sort_for_median(int64_t *values, size_t count)
{
    sonde_sort_records(values, count, sizeof *values, 1);
    return values[count / 2];
}

// Keeps an evenly spaced subset, however many are offered.
static void offer(pairing *pair, sample next)
{
    if (pair->seen++ % pair->stride != 0)
        return;
    if (pair->count == MAX_SAMPLES) {
        pair->count /= 2;
        pair->stride *= 2;
        for (size_t i = 0; i < pair->count; i++)
            pair->samples[i] = pair->samples[2 * i];
    }
    pair->samples[pair->count++] = next;
}

static void add_samples(GHashTable *index, GPtrArray *pairs, const GArray *group, guint members)
{
    const sonde_arrival *base = (const sonde_arrival *)group->data;
    for (const sonde_arrival *other = base + 1; other < base + group->len; other++) {
        int64_t key = base->member * members + other->member;
        pairing *pair = g_hash_table_lookup(index, &key);
        if (!pair) {
            pair = g_new(pairing, 1);
            *pair = (pairing){key, other->member, base->member, .stride = 1};
            g_hash_table_add(index, pair);
            g_ptr_array_add(pairs, pair);
        }
        offer(pair, (sample){other->span.end_ns, other->span.end_ns - base->span.end_ns});
    }
}

// The line of this drift through the samples, which are in order of time.
static sonde_clock fit_offset(const sample *samples, size_t count, double drift)
{
    sonde_clock clock = {.anchor_ns = samples[count / 2].time_ns, .drift = drift};
    int64_t values[MAX_SAMPLES];
    for (size_t i = 0; i < count; i++)
        values[i] = samples[i].ahead_ns - sonde_clock_ahead(&clock, samples[i].time_ns);
    clock.offset_ns = sonde_sort_for_median(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = llabs(values[i] - clock.offset_ns);
    clock.error_ns = sonde_sort_for_median(values, count);
    return clock;
}

static sonde_clock fit(sample *samples, size_t count)
{
    sonde_sort_records(samples, count, sizeof *samples, 1);
    sonde_clock steady = fit_offset(samples, count, 0);
    if (count >= MIN_SAMPLES_FOR_DRIFT) {
        sonde_clock early = fit_offset(samples, count / 2, 0);
        sonde_clock late = fit_offset(samples + count / 2, count - count / 2, 0);
        double drift =
            (double)(late.offset_ns - early.offset_ns) / MAX(late.anchor_ns - early.anchor_ns, 1);
        sonde_clock drifting = fit_offset(samples, count, CLAMP(drift, -MAX_DRIFT, MAX_DRIFT));
        if (drifting.error_ns < steady.error_ns / NOISE_DEVIATIONS)
            return drifting;
    }
    if (llabs(steady.offset_ns) / NOISE_DEVIATIONS <= steady.error_ns)
        steady.offset_ns = 0;
    return steady;
}

static sonde_clock inverse(sonde_clock clock)
{
    return (sonde_clock){clock.anchor_ns - clock.offset_ns, -clock.offset_ns, -clock.drift,
                         clock.error_ns};
}

static sonde_clock on_top_of(sonde_clock clock, const sonde_clock *base)
{
    clock.offset_ns += sonde_clock_ahead(base, clock.anchor_ns - clock.offset_ns);
    clock.drift += base->drift;
    clock.error_ns += base->error_ns;
    return clock;
}

// With several communicators, a rank may reach the lowest one only through others.
static void propagate(const GPtrArray *pairs, sonde_clock *clocks, bool *is_known)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (guint i = 0; i < pairs->len; i++) {
            const pairing *pair = pairs->pdata[i];
            if (is_known[pair->member] == is_known[pair->base])
                continue;
            if (is_known[pair->base])
                clocks[pair->member] = on_top_of(pair->fit, &clocks[pair->base]);
            else
                clocks[pair->base] = on_top_of(inverse(pair->fit), &clocks[pair->member]);
            changed = is_known[pair->member] = is_known[pair->base] = true;
        }
    }
}

bool sonde_clocks_fit(sonde_sorter *arrivals, sonde_clock *clocks, guint count, GError **error)
{
    g_auto(sonde_matcher) matcher = {0};
    if (!sonde_matcher_init(&matcher, arrivals, error))
        return false;
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) index = g_hash_table_new(g_int64_hash, g_int64_equal);
    while (sonde_matcher_next(&matcher)) {
        if (sonde_matcher_agrees(&matcher) &&
            g_array_index(matcher.group, sonde_arrival, 0).is_barrier)
            add_samples(index, pairs, matcher.group, count);
    }
    for (guint i = 0; i < pairs->len; i++) {
        pairing *pair = pairs->pdata[i];
        pair->fit = fit(pair->samples, pair->count);
    }
    g_autofree bool *is_known = g_new0(bool, count);
    for (guint member = 0; member < count; member++) {
        if (is_known[member])
            continue;
        clocks[member] = (sonde_clock){0};
        is_known[member] = true;
        propagate(pairs, clocks, is_known);
    }
    return true;
}
