// The sweep against a brute force that paints every nanosecond.
#include "unit.h"

#include "core/base/intervals.h"

enum {
    ROUNDS = 3000,
    SPAN_NS = 512,
    UNPAINTED = 0xff
};

static void paint(sonde_sweep *sweep, int64_t until_ns, int64_t origin_ns, uint8_t *canvas)
{
    sonde_piece piece;
    while (sonde_sweep_next(sweep, until_ns, &piece)) {
        assert_true(sonde_range_length(piece.range) > 0);
        for (int64_t at = piece.range.start_ns; at < piece.range.end_ns; at++) {
            assert_int_equal(canvas[at - origin_ns], UNPAINTED);
            canvas[at - origin_ns] = piece.layers;
        }
    }
}

static void pieces_tile_the_window_with_the_right_layers(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    const int64_t origins[] = {0, -300, INT64_C(1730156791096090100)};
    for (int round = 0; round < ROUNDS; round++) {
        int64_t origin_ns = origins[round % G_N_ELEMENTS(origins)];
        uint8_t expected[SPAN_NS] = {0}, canvas[SPAN_NS];
        memset(canvas, UNPAINTED, sizeof canvas);
        sonde_sweep sweep = {0};
        sonde_range window = SONDE_NO_TIME;
        int64_t start = 0;
        for (int count = g_rand_int_range(random, 0, 30); count > 0; count--) {
            start += g_rand_int_range(random, 0, 12);
            int64_t end = start + g_rand_int_range(random, 0, round % 2 ? 8 : 90);
            unsigned layer = g_rand_int_range(random, 0, SONDE_SWEEP_LAYERS);
            for (int64_t at = start; at < end; at++)
                expected[at] |= 1U << layer;
            window = sonde_range_hull(window, (sonde_range){start, end});
            paint(&sweep, origin_ns + start, origin_ns, canvas);
            sonde_sweep_add(&sweep, layer, (sonde_range){origin_ns + start, origin_ns + end});
        }
        paint(&sweep, sonde_sweep_reach(&sweep), origin_ns, canvas);
        for (int64_t at = 0; at < SPAN_NS; at++) {
            bool inside = sonde_range_overlap(window, (sonde_range){at, at + 1});
            assert_int_equal(canvas[at], inside ? expected[at] : UNPAINTED);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_tile_the_window_with_the_right_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
