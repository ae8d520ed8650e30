// Random tables of hostile text on screens of every width.
#include "unit.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "core/table/memory.h"
#include "core/table/render.h"
#include "core/table/shorten.h"
#include "core/table/width.h"

enum {
    MAX_COLUMNS = 12
};

static char *random_text(GRand *random, int most_pieces)
{
    static const char *const pieces[] = {
        "kernel", "_",        "a",        " ",         "::", "<",       ">",     "(",
        ")",      "void ",    "矩阵乘法", "e\xcc\x81", "😀",  "\x1b[2J", "\n",    "\t",
        "\xff",   "\xc2\x9b", "\"",       ",",         "=",  "\\",      "(int)",
    };
    GString *text = g_string_new(NULL);
    for (int i = g_rand_int_range(random, 0, most_pieces); i > 0; i--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return g_string_free(text, FALSE);
}

static sonde_sink *random_table(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    sonde_column columns[MAX_COLUMNS];
    size_t count = g_rand_int_range(random, 1, MAX_COLUMNS + 1);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *word = random_text(random, 3);
        g_ptr_array_add(texts, g_strdup_printf("%zu %s", i, word));
        columns[i] =
            (sonde_column){texts->pdata[i], g_rand_int_range(random, 0, SONDE_COLUMN_ID + 1), 1,
                           g_rand_int_range(random, 0, SONDE_RARELY_READ + 1)};
    }
    sonde_sink *sink = sonde_memory_sink_new(SIZE_MAX);
    sink->begin(sink, &(sonde_table_head){"random", "Random", columns, count});
    for (int row = g_rand_int_range(random, 0, 12); row > 0; row--) {
        sonde_cell cells[MAX_COLUMNS];
        for (size_t i = 0; i < count; i++) {
            char *text = random_text(random, 1 + (int)(seed % 7) * 8);
            g_ptr_array_add(texts, text);
            cells[i] = !sonde_column_is_number(&columns[i]) ? SONDE_TEXT(text)
                       : g_rand_boolean(random)             ? SONDE_INT((int32_t)g_rand_int(random))
                                                            : SONDE_REAL(g_rand_double(random));
        }
        sink->row(sink, cells);
    }
    sink->end(sink);
    return sink;
}

// Text for a screen of `width`, or JSON if that is 0.
static char *render(const sonde_kept *table, int width)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    g_autoptr(sonde_sink) sink =
        width ? sonde_text_sink_new(out, width) : sonde_json_renderer.open(out, false);
    sonde_kept_replay(table, sink);
    assert_true(sink->close(sink, NULL));
    fclose(out);
    return text;
}

static void text_is_harmless_and_fits(void **state)
{
    for (guint32 seed = 0; seed < 1500; seed++) {
        g_autoptr(sonde_sink) memory = random_table(seed);
        int width = 20 + (int)(seed * 7 % 200);
        g_autofree char *text = render(sonde_memory_sink_items(memory)->pdata[0], width);
        assert_true(g_utf8_validate(text, -1, NULL));
        assert_in_range(sonde_text_width(text), 1, width);
        for (const char *at = text; *at; at = g_utf8_next_char(at))
            assert_true(*at == '\n' || !g_unichar_iscntrl(g_utf8_get_char(at)));
    }
}

static void jansson_reads_back_every_cell(void **state)
{
    for (guint32 seed = 0; seed < 300; seed++) {
        g_autoptr(sonde_sink) memory = random_table(seed);
        const sonde_kept *table = sonde_memory_sink_items(memory)->pdata[0];
        g_autofree char *text = render(table, 0);
        json_t *rows = json_loads(text, 0, NULL);
        assert_true(json_is_array(rows));
        assert_int_equal(json_array_size(rows), table->row_count);
        for (size_t row = 0; row < table->row_count; row++) {
            for (size_t i = 0; i < table->head.column_count; i++) {
                const sonde_cell *cell = &sonde_kept_row(table, row)[i];
                g_autofree char *key = g_utf8_make_valid(table->head.columns[i].title, -1);
                const json_t *value = json_object_get(json_array_get(rows, row), key);
                if (cell->type == SONDE_CELL_TEXT) {
                    g_autofree char *valid = g_utf8_make_valid(cell->text, -1);
                    assert_string_equal(json_string_value(value), valid);
                } else if (cell->type == SONDE_CELL_INT) {
                    assert_int_equal(json_integer_value(value), cell->integer);
                } else {
                    assert_true(json_is_real(value));
                }
            }
        }
        json_decref(rows);
    }
}

static void short_names_keep_what_tells_them_apart(void **state)
{
    static const char *const functors[] = {"AddFunctor<float>", "AddFunctor<double>",
                                           "MulFunctor<float>", "FillFunctor<float>"};
    char *names[G_N_ELEMENTS(functors)];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        names[i] = g_strdup_printf("void at::native::vectorized_elementwise_kernel<4, "
                                   "at::native::%s, std::array<char*, 3ul> >(int, char*)",
                                   functors[i]);
    sonde_shorten_names(names, G_N_ELEMENTS(names), 36);
    static const char *const clues[] = {"float", "double", "Mul", "Fill"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_in_range(sonde_text_width(names[i]), 1, 36);
        assert_true(g_str_has_prefix(names[i], "vectorized_"));
        assert_non_null(strstr(names[i], clues[i]));
        g_free(names[i]);
    }
}

static void numbers_are_spelled_exactly(void **state)
{
    const struct {
        sonde_cell cell;
        int decimals;
        const char *text;
    } cases[] = {
        {SONDE_INT(0), 1, "0"},
        {SONDE_INT(-999), 0, "-999"},
        {SONDE_INT(INT64_MIN), 0, "-9,223,372,036,854,775,808"},
        {SONDE_REAL(4.194304), 3, "4.194"},
        {SONDE_REAL(0.004), 3, "0.004"},
        {SONDE_REAL(999.96), 1, "1,000.0"},
        {SONDE_REAL(-1234.25), 1, "-1,234.3"},
        {SONDE_REAL(-0.01), 1, "0.0"},
        {SONDE_REAL(1e18), 1, "1,000,000,000,000,000,000.0"},
        {SONDE_REAL(0.125), -1, "0.125"},
        {SONDE_REAL(NAN), 1, ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        sonde_cell_format(text, &(sonde_column){"", SONDE_COLUMN_AMOUNT, cases[i].decimals},
                          &cases[i].cell, true);
        assert_string_equal(text->str, cases[i].text);
    }
}

static void a_unit_stays_with_its_number(void **state)
{
    g_auto(GStrv) lines = sonde_text_wrap("idle for 40 % of it", 11);
    assert_true(
        g_strv_equal((const char **)lines, (const char *[]){"idle for", "40 % of it", NULL}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_harmless_and_fits),
        cmocka_unit_test(numbers_are_spelled_exactly),
        cmocka_unit_test(a_unit_stays_with_its_number),
        cmocka_unit_test(jansson_reads_back_every_cell),
        cmocka_unit_test(short_names_keep_what_tells_them_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
