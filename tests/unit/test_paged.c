// The paged array against a plain one, with budgets that make it spill.
#include "unit.h"

#include "core/base/paged.h"

enum {
    RECORDS = 20 * SONDE_PAGE_RECORDS
};

static void reads_give_what_was_appended(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    g_autofree int64_t *expected = g_new(int64_t, RECORDS);
    const size_t page_size = SONDE_PAGE_RECORDS * sizeof(int64_t);
    const size_t budgets[] = {0, 3 * page_size, 64 * page_size};
    for (size_t i = 0; i < G_N_ELEMENTS(budgets); i++) {
        g_autoptr(sonde_paged) array = sonde_paged_new(sizeof(int64_t), budgets[i]);
        for (int count = 0; count < RECORDS; count++) {
            *(int64_t *)sonde_paged_append(array) = expected[count] = g_rand_int(random);
            int index =
                g_rand_int_range(random, 0, 50) ? count : g_rand_int_range(random, 0, count + 1);
            assert_int_equal(*(const int64_t *)sonde_paged_at(array, index), expected[index]);
        }
        assert_int_equal(sonde_paged_count(array), RECORDS);
        for (int index = RECORDS; index-- > 0;)
            assert_int_equal(*(const int64_t *)sonde_paged_at(array, index), expected[index]);
        assert_true(sonde_paged_check(array, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_give_what_was_appended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
