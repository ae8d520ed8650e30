// Groups values by key, and gives each group its exact figures in one pass over the input.
//
// Memory follows the groups, not the values. For the medians, a fixed cache counts repeats of each
// value, and what falls out of it is sorted on disk. Many values means short durations and so few
// distinct ones, which keeps that sort small.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t count;
    int64_t total; // Saturates.
    int64_t min, max;
    // Known once the tally is finished. The deviation is the sample form, and 0 for one value.
    double mean, median, deviation;
} sonde_figures;

typedef struct sonde_tally sonde_tally;

// A group has a key of `key_words`, `series` sets of figures, and `sum_words` that start at 0 and
// are the caller's own.
sonde_tally *sonde_tally_new(size_t key_words, size_t series, size_t sum_words);
void sonde_tally_free(sonde_tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_tally, sonde_tally_free)

// Groups are numbered from 0 in the order in which they are first asked for.
uint32_t sonde_tally_group(sonde_tally *tally, const int64_t *key);
uint32_t sonde_tally_group_count(const sonde_tally *tally);
// `value` is not negative.
void sonde_tally_add(sonde_tally *tally, uint32_t group, size_t series, int64_t value);
// Ends the input. Reports a scratch file that could not be written.
bool sonde_tally_finish(sonde_tally *tally, GError **error);

// These are valid until a group is added.
const int64_t *sonde_tally_key(const sonde_tally *tally, uint32_t group);
int64_t *sonde_tally_sums(const sonde_tally *tally, uint32_t group);
// The first of the group's series.
const sonde_figures *sonde_tally_figures(const sonde_tally *tally, uint32_t group);

// Adds amounts that are not negative. A sum that is too large stays at INT64_MAX.
static inline void sonde_accumulate(int64_t *sum, int64_t amount)
{
    if (__builtin_add_overflow(*sum, amount, sum))
        *sum = INT64_MAX;
}
