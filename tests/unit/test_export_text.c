// The JSON export's own number and string writers, against Jansson's reader.
#include "unit.h"

#include <math.h>

#include "core/report/metadata.h"
#include "formats/export/trace_event/output.h"

#define TRIALS 20000

static json_t *write_and_read(sonde_arg arg)
{
    static sonde_json_output out;
    out.used = 0;
    sonde_json_put_value(&out, &arg);
    json_t *value = json_loadb(out.buffer, out.used, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    assert_non_null(value);
    return value;
}

static void numbers_come_back_exactly(void **state)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int i = 0; i < TRIALS; i++) {
        uint64_t bits = (uint64_t)g_rand_int(chance) << 32 | g_rand_int(chance);
        int64_t integer = (int64_t)bits >> g_rand_int_range(chance, 0, 64);
        g_autoptr(json_t) whole = write_and_read(sonde_arg_int(0, integer));
        assert_true(json_integer_value(whole) == integer);
        double real = (double)integer * pow(10, g_rand_int_range(chance, -25, 5));
        g_autoptr(json_t) fraction = write_and_read(sonde_arg_real(0, real));
        assert_true(json_number_value(fraction) == real);
    }
}

static void strings_come_back_exactly(void **state)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(2);
    for (int i = 0; i < TRIALS; i++) {
        g_autoptr(GString) text = g_string_new("");
        for (int count = g_rand_int_range(chance, 0, 40); count > 0; count--)
            g_string_append_unichar(text, g_rand_int_range(chance, 0, i % 2 ? 0x80 : 0x200));
        g_autoptr(json_t) value =
            write_and_read(sonde_arg_text(0, (sonde_text){text->str, text->len}));
        assert_int_equal(json_string_length(value), text->len);
        assert_memory_equal(json_string_value(value), text->str, text->len + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(numbers_come_back_exactly),
                                       cmocka_unit_test(strings_come_back_exactly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
