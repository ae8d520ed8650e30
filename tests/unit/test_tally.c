// The tally's figures against sorting each group's values.
#include "unit.h"

#include <math.h>

#include "analysis/stats/labels.h"
#include "analysis/stats/tally.h"

static int ascending(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static void assert_figures(const sonde_figures *figures, GArray *values)
{
    g_array_sort(values, ascending);
    const int64_t *sorted = (int64_t *)values->data;
    size_t count = values->len;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += sorted[i];
    long double mean = (long double)total / count, squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (sorted[i] - mean) * (sorted[i] - mean);
    double deviation = count > 1 ? sqrt((double)(squares / (count - 1))) : 0;
    assert_int_equal(figures->count, count);
    assert_int_equal(figures->total, total);
    assert_int_equal(figures->min, sorted[0]);
    assert_int_equal(figures->max, sorted[count - 1]);
    int64_t middles = sorted[(count - 1) / 2] + sorted[count / 2];
    assert_true(figures->median == (double)middles / 2);
    assert_true(fabs(figures->mean - (double)mean) <= 1e-12 * (double)mean);
    assert_true(fabs(figures->deviation - deviation) <= 1e-9 * deviation);
}

static void check_random(guint32 seed, int groups, int count, int distinct_values)
{
    enum {
        SERIES = 2
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(sonde_tally) tally = sonde_tally_new(2, SERIES, 0);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (int i = 0; i < groups * SERIES; i++)
        g_ptr_array_add(values, g_array_new(FALSE, FALSE, sizeof(int64_t)));
    for (int i = 0; i < count; i++) {
        int name = g_rand_int_range(random, 0, groups), series = g_rand_boolean(random);
        int64_t value = g_rand_int_range(random, 0, distinct_values);
        sonde_tally_add(tally, sonde_tally_group(tally, (int64_t[]){name % 7, name / 7}), series,
                        value);
        g_array_append_val(values->pdata[name * SERIES + series], value);
    }
    assert_true(sonde_tally_finish(tally, NULL));
    int64_t seen = 0;
    for (uint32_t group = 0; group < sonde_tally_group_count(tally); group++) {
        const int64_t *key = sonde_tally_key(tally, group);
        for (int series = 0; series < SERIES; series++) {
            const sonde_figures *figures = &sonde_tally_figures(tally, group)[series];
            seen += figures->count;
            if (figures->count)
                assert_figures(figures, values->pdata[(key[1] * 7 + key[0]) * SERIES + series]);
        }
    }
    assert_int_equal(seen, count);
}

static void small_inputs_match_sorting(void **state)
{
    for (int seed = 0; seed < 60; seed++)
        check_random(seed, 1 + seed % 9, seed * 3, 1 + seed * seed);
}

static void values_beyond_the_cache_and_the_sorter_match_sorting(void **state)
{
    check_random(1, 3, 1200000, G_MAXINT32);
}

static void many_groups_match_sorting(void **state)
{
    check_random(2, 50000, 400000, 5);
}

static sonde_figures figures_of(const int64_t *values, size_t count)
{
    g_autoptr(sonde_tally) tally = sonde_tally_new(1, 1, 0);
    for (size_t i = 0; i < count; i++)
        sonde_tally_add(tally, sonde_tally_group(tally, &(int64_t){0}), 0, values[i]);
    assert_true(sonde_tally_finish(tally, NULL));
    return *sonde_tally_figures(tally, 0);
}

static void matches_a_published_row(void **state)
{
    sonde_figures figures = figures_of((int64_t[]){576465, 577585}, 2);
    assert_true(figures.median == 577025.0);
    assert_true(round(figures.deviation * 10) == 7920);
}

static void huge_values_neither_overflow_nor_cancel(void **state)
{
    const int64_t base = INT64_MAX - 100;
    sonde_figures figures = figures_of((int64_t[]){base + 4, base + 7, base + 13, base + 16}, 4);
    assert_true(figures.total == INT64_MAX);
    assert_true(figures.mean == (double)base);
    assert_true(fabs(figures.deviation - sqrt(30)) < 1e-12);
}

static void base_names_are_the_function_alone(void **state)
{
    static const char *const cases[][2] = {
        {"void at::native::fill<4, at::F<float> >(int, at::F<float>)", "fill"},
        {"void (anonymous namespace)::softmax<float>(float*)", "softmax"},
        {"saxpy(double *, int)", "saxpy"},
        {"void run<(anonymous namespace)::{lambda(int)#1}>(int) [clone .kd]", "run"},
        {"cutlass::Kernel", "Kernel"},
        {"ampere_sgemm_32x32_tn", "ampere_sgemm_32x32_tn"},
        {"two words", "two words"},
        {"Memcpy (Pageable)", "Memcpy (Pageable)"},
        {"unbalanced>)", "unbalanced>)"},
        {"", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        sonde_text base = sonde_base_name(sonde_text_of(cases[i][0]));
        g_autofree char *text = g_strndup(base.data, base.length);
        assert_string_equal(text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_inputs_match_sorting),
        cmocka_unit_test(values_beyond_the_cache_and_the_sorter_match_sorting),
        cmocka_unit_test(many_groups_match_sorting),
        cmocka_unit_test(matches_a_published_row),
        cmocka_unit_test(huge_values_neither_overflow_nor_cancel),
        cmocka_unit_test(base_names_are_the_function_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
