#include "analysis/stats/tally.h"

#include <math.h>
#include <string.h>

#include "core/base/order.h"
#include "core/base/sorter.h"

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

enum {
    CACHE_BITS = 16,
    CACHE_WAYS = 4, // One cache line.
    FIRST_SLOT_BITS = 6,
    FIGURE_WORDS = sizeof(sonde_figures) / sizeof(int64_t),
};

// A value that one series has seen `count` times. A count of 0 is a free entry.
typedef struct {
    int64_t value;
    uint32_t series, count;
} cached_value;

// The sorter is fastest when its first key decides, so that holds the series and most values.
typedef struct {
    int64_t series_and_value, value;
    uint32_t series, count;
} counted_value;

struct sonde_tally {
    size_t key_words, series, group_words;
    int64_t *groups; // Each is its key, its figures and its sums.
    uint32_t group_count;
    // An open hash table of group numbers plus 1. GHashTable would need an allocation per key.
    uint32_t *slots;
    unsigned slot_bits;
    cached_value *cache;
    sonde_sorter *values;
};

static size_t group_capacity(const sonde_tally *tally)
{
    return (size_t)1 << (tally->slot_bits - 1);
}

static int64_t *group_at(const sonde_tally *tally, uint32_t group)
{
    return tally->groups + group * tally->group_words;
}

static sonde_figures *figures_at(const sonde_tally *tally, uint32_t group)
{
    return (sonde_figures *)(group_at(tally, group) + tally->key_words);
}

static uint32_t *find_slot(const sonde_tally *tally, const int64_t *key)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < tally->key_words; i++)
        hash = ((hash >> 32 ^ hash) + (uint64_t)key[i]) * GOLDEN;
    size_t mask = ((size_t)1 << tally->slot_bits) - 1;
    for (size_t at = hash >> (64 - tally->slot_bits);; at = (at + 1) & mask) {
        uint32_t *slot = &tally->slots[at];
        if (!*slot || sonde_compare_keys(group_at(tally, *slot - 1), key, tally->key_words) == 0)
            return slot;
    }
}

static void resize(sonde_tally *tally, unsigned slot_bits)
{
    tally->slot_bits = slot_bits;
    tally->groups = g_renew(int64_t, tally->groups, group_capacity(tally) * tally->group_words);
    g_free(tally->slots);
    tally->slots = g_new0(uint32_t, (size_t)1 << slot_bits);
    for (uint32_t group = 0; group < tally->group_count; group++)
        *find_slot(tally, group_at(tally, group)) = group + 1;
}

sonde_tally *sonde_tally_new(size_t key_words, size_t series, size_t sum_words)
{
    sonde_tally *tally = g_new(sonde_tally, 1);
    *tally = (sonde_tally){
        .key_words = key_words,
        .series = series,
        .group_words = key_words + series * FIGURE_WORDS + sum_words,
        .cache = g_new0(cached_value, (size_t)1 << CACHE_BITS),
        .values = sonde_sorter_new(sizeof(counted_value), 2, SONDE_SORTER_BUDGET),
    };
    resize(tally, FIRST_SLOT_BITS);
    return tally;
}

void sonde_tally_free(sonde_tally *tally)
{
    if (!tally)
        return;
    sonde_sorter_free(tally->values);
    g_free(tally->cache);
    g_free(tally->slots);
    g_free(tally->groups);
    g_free(tally);
}

uint32_t sonde_tally_group(sonde_tally *tally, const int64_t *key)
{
    if (tally->group_count == group_capacity(tally))
        resize(tally, tally->slot_bits + 1);
    uint32_t *slot = find_slot(tally, key);
    if (!*slot) {
        int64_t *group = group_at(tally, tally->group_count);
        memset(group, 0, tally->group_words * sizeof *group);
        memcpy(group, key, tally->key_words * sizeof *key);
        *slot = ++tally->group_count;
    }
    return *slot - 1;
}

uint32_t sonde_tally_group_count(const sonde_tally *tally)
{
    return tally->group_count;
}

static void evict(sonde_tally *tally, const cached_value *entry)
{
    int64_t key = (int64_t)((uint64_t)entry->series << 32 | MIN(entry->value, UINT32_MAX));
    sonde_sorter_add(tally->values,
                     &(counted_value){key, entry->value, entry->series, entry->count});
}

static void count_value(sonde_tally *tally, uint32_t series, int64_t value)
{
    uint64_t hash = (series * GOLDEN + (uint64_t)value) * GOLDEN;
    cached_value *set = &tally->cache[(hash >> (64 - CACHE_BITS)) & ~(uint64_t)(CACHE_WAYS - 1)];
    cached_value *rarest = set;
    for (cached_value *entry = set; entry < set + CACHE_WAYS; entry++) {
        if (entry->value == value && entry->series == series && entry->count < UINT32_MAX) {
            entry->count++;
            return;
        }
        if (entry->count < rarest->count)
            rarest = entry;
    }
    if (rarest->count)
        evict(tally, rarest);
    *rarest = (cached_value){value, series, 1};
}

void sonde_tally_add(sonde_tally *tally, uint32_t group, size_t series, int64_t value)
{
    sonde_figures *figures = &figures_at(tally, group)[series];
    figures->min = figures->count++ ? MIN(figures->min, value) : value;
    figures->max = MAX(figures->max, value);
    sonde_accumulate(&figures->total, value);
    count_value(tally, (uint32_t)(group * tally->series + series), value);
}

// Takes the values of one series in ascending order.
static const counted_value *finish_series(sonde_tally *tally, const counted_value *next)
{
    int64_t series = next->series, seen = 0;
    sonde_figures *figures =
        &figures_at(tally, (uint32_t)(series / tally->series))[series % tally->series];
    int64_t lower_rank = (figures->count - 1) / 2, upper_rank = figures->count / 2;
    // Welford's update on distances from the minimum, so that nothing large is squared or cancels.
    double mean = 0, squares = 0;
    for (; next && next->series == series; next = sonde_sorter_next(tally->values)) {
        int64_t before = seen;
        seen += next->count;
        int middles = (before <= lower_rank && lower_rank < seen) +
                      (before <= upper_rank && upper_rank < seen);
        figures->median += middles * ((double)next->value / 2);
        double step = (double)(next->value - figures->min) - mean;
        double share = (double)next->count / (double)seen;
        mean += step * share;
        squares += step * step * share * (double)before;
    }
    figures->mean = figures->total < INT64_MAX ? (double)figures->total / (double)seen
                                               : (double)figures->min + mean;
    figures->deviation = seen > 1 ? sqrt(squares / (double)(seen - 1)) : 0;
    return next;
}

bool sonde_tally_finish(sonde_tally *tally, GError **error)
{
    for (size_t i = 0; tally->group_count && i < (size_t)1 << CACHE_BITS; i++) {
        if (tally->cache[i].count)
            evict(tally, &tally->cache[i]);
    }
    g_clear_pointer(&tally->cache, g_free);
    g_clear_pointer(&tally->slots, g_free);
    if (!sonde_sorter_rewind(tally->values, error))
        return false;
    for (const counted_value *next = sonde_sorter_next(tally->values); next;)
        next = finish_series(tally, next);
    g_clear_pointer(&tally->values, sonde_sorter_free);
    return true;
}

const int64_t *sonde_tally_key(const sonde_tally *tally, uint32_t group)
{
    return group_at(tally, group);
}

int64_t *sonde_tally_sums(const sonde_tally *tally, uint32_t group)
{
    return (int64_t *)(figures_at(tally, group) + tally->series);
}

const sonde_figures *sonde_tally_figures(const sonde_tally *tally, uint32_t group)
{
    return figures_at(tally, group);
}
