// Random programs are simulated and written as reports. A name's share of the critical path must
// be what the simulation loses when that name is slowed a little, and a what-if must equal
// simulating the changed program.
#include "unit.h"

#include <unistd.h>

#include "analysis/diagnosis/diagnosis.h"
#include "analysis/diagnosis/path.h"
#include "analysis/diagnosis/what_if.h"
#include "core/base/files.h"
#include "core/report/writer.h"

enum {
    ROUNDS = 150,
    MAX_ORDERS = 60,
    STREAMS = 3,
    NAMES = 6, // Host spans have the first half, and kernels the second.
    PID = 40,
    LATENCY_NS = 3,
    // Durations are multiples of this, so that slowing by one part in it changes no order.
    UNIT = 1 << 24
};

static const char *const names[NAMES] = {"parse", "plan", "pack", "gemm", "relu", "scan"};

typedef struct {
    enum {
        COMPUTE,
        LAUNCH,
        SYNCHRONISE,
        AWAIT_HELPER, // Which computes the span, and then signals.
        ORDER_TYPES
    } type;
    int name, stream;
    int64_t units;
} order;

typedef struct {
    order orders[MAX_ORDERS];
    int count;
} program;

typedef struct {
    sonde_appender *appender; // NULL to simulate only.
    sonde_track_id main, helper, streams[STREAMS];
} recorder;

static program random_program(GRand *random, bool has_helper)
{
    program made = {.count = g_rand_int_range(random, 2, MAX_ORDERS)};
    for (int i = 0; i < made.count; i++) {
        order *next = &made.orders[i];
        next->type = g_rand_int_range(random, 0, has_helper ? ORDER_TYPES : AWAIT_HELPER);
        if (i == 0 || g_rand_int_range(random, 0, 4) == 0)
            next->type = LAUNCH;
        if (i == made.count - 1)
            next->type = SYNCHRONISE;
        next->name =
            g_rand_int_range(random, 0, NAMES / 2) + (next->type == LAUNCH ? NAMES / 2 : 0);
        next->stream = g_rand_int_range(random, 0, STREAMS);
        next->units = g_rand_int_range(random, 1, 100000);
    }
    return made;
}

static void emit(const recorder *to, sonde_track_id track, const char *name, sonde_kind kind,
                 sonde_action action, sonde_range range, sonde_arg arg)
{
    const sonde_event event = {range.start_ns,
                               sonde_range_length(range),
                               sonde_text_of(name),
                               sonde_text_of(""),
                               &arg,
                               arg.key != 0,
                               track,
                               .kind = kind,
                               .action = action};
    if (to->appender)
        sonde_append(to->appender, &event);
}

// `unit_ns` is by name. Returns the duration.
static int64_t simulate(const program *run, const int64_t *unit_ns, const recorder *to)
{
    int64_t now = 0, helper = 0, free_at[STREAMS] = {0};
    const sonde_arg none = {0};
    for (int i = 0; i < run->count; i++) {
        const order *next = &run->orders[i];
        int64_t length = next->units * unit_ns[next->name], since = now;
        if (next->type == COMPUTE) {
            now += length;
            emit(to, to->main, names[next->name], SONDE_KIND_RANGE, 0, (sonde_range){since, now},
                 none);
        } else if (next->type == LAUNCH) {
            const sonde_arg id = sonde_arg_int(SONDE_ARG_CORRELATION, i + 1);
            int64_t start = MAX(now, free_at[next->stream]) + LATENCY_NS;
            free_at[next->stream] = start + length;
            now += LATENCY_NS + 1;
            emit(to, to->main, "launch", SONDE_KIND_API, SONDE_ACTION_LAUNCH,
                 (sonde_range){since, now}, id);
            emit(to, to->streams[next->stream], names[next->name], SONDE_KIND_KERNEL, 0,
                 (sonde_range){start, start + length}, id);
        } else if (next->type == SYNCHRONISE) {
            for (int stream = 0; stream < STREAMS; stream++)
                now = MAX(now, free_at[stream]);
            now += LATENCY_NS;
            emit(to, to->main, "sync", SONDE_KIND_API, SONDE_ACTION_SYNC_DEVICE,
                 (sonde_range){since, now}, none);
        } else {
            const sonde_arg condition = sonde_arg_address(SONDE_ARG_OBJECT, 0x1000 + i);
            emit(to, to->helper, names[next->name], SONDE_KIND_RANGE, 0,
                 (sonde_range){helper, helper + length}, none);
            helper += length;
            emit(to, to->helper, "signal", SONDE_KIND_OS, SONDE_ACTION_WAKE,
                 (sonde_range){helper, helper + 1}, condition);
            if (helper > now) {
                now = helper + LATENCY_NS;
                emit(to, to->main, "wait", SONDE_KIND_OS, SONDE_ACTION_WAIT,
                     (sonde_range){since, now}, condition);
            }
            helper++;
        }
    }
    emit(to, to->main, "step", SONDE_KIND_RANGE, SONDE_ACTION_STEP, (sonde_range){0, now}, none);
    return now;
}

static int64_t duration_with(const program *run, int name, int64_t its_unit_ns, const recorder *to)
{
    int64_t unit_ns[NAMES];
    for (int i = 0; i < NAMES; i++)
        unit_ns[i] = i == name ? its_unit_ns : UNIT;
    return simulate(run, unit_ns, to ? to : &(recorder){0});
}

static sonde_track_id add_track(sonde_writer *writer, sonde_track_id parent, sonde_track_role role,
                                int64_t number)
{
    const sonde_track_info info = sonde_track_new(parent, role, number, NULL);
    return sonde_writer_add_track(writer, &info);
}

static sonde_report *record(const program *run)
{
    int fd = sonde_open_scratch(NULL);
    g_autoptr(sonde_writer) writer = sonde_writer_new(dup(fd), "made");
    sonde_track_id process = add_track(writer, 0, SONDE_TRACK_PROCESS, PID);
    sonde_track_id device = add_track(writer, process, SONDE_TRACK_DEVICE, 0);
    recorder to = {sonde_appender_new(writer)};
    to.main = add_track(writer, process, SONDE_TRACK_THREAD, PID);
    to.helper = add_track(writer, process, SONDE_TRACK_THREAD, PID + 1);
    for (int stream = 0; stream < STREAMS; stream++)
        to.streams[stream] = add_track(writer, device, SONDE_TRACK_STREAM, stream);
    duration_with(run, 0, UNIT, &to);
    sonde_appender_free(to.appender);
    assert_true(sonde_writer_finish(writer, NULL));
    return sonde_report_open_fd(fd, "made", NULL);
}

static int64_t share_of(const sonde_path *path, sonde_report *report, const char *name)
{
    for (guint i = 0; i < path->shares->len; i++) {
        const sonde_share *share = sonde_share_at(path, i);
        if (share->name_id != SONDE_UNNAMED &&
            g_str_equal(sonde_report_name(report, share->name_id), name))
            return share->total.time_ns;
    }
    return 0;
}

static void a_share_is_the_sensitivity_to_that_name(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        const program run = random_program(random, round % 2);
        g_autoptr(sonde_report) report = record(&run);
        g_autoptr(sonde_graph) graph = sonde_graph_new(report, &SONDE_NO_FILTER, NULL, NULL, NULL);
        g_autoptr(sonde_path) path = sonde_path_new((sonde_walk){graph, graph->last, graph->run});
        int64_t duration_ns = duration_with(&run, 0, UNIT, NULL), total_ns = 0;
        for (guint i = 0; i < path->shares->len; i++)
            total_ns += sonde_share_at(path, i)->total.time_ns;
        assert_int_equal(total_ns, duration_ns);
        for (int name = 0; name < NAMES; name++) {
            int64_t units = duration_with(&run, name, UNIT + 1, NULL) - duration_ns;
            assert_int_equal(share_of(path, report, names[name]), units * UNIT);
        }
    }
}

static void a_what_if_equals_running_the_changed_program(void **state)
{
    static const struct {
        const char *change;
        int64_t unit_ns;
    } speeds[] = {{"4x", UNIT / 4}, {"0.5x", 2 * UNIT}, {"free", 0}};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < ROUNDS; round++) {
        const program run = random_program(random, false);
        g_autoptr(sonde_report) report = record(&run);
        int name = run.orders[g_rand_int_range(random, 0, run.count)].name;
        size_t speed = round % G_N_ELEMENTS(speeds);
        g_autofree char *text = g_strdup_printf("%s=%s", names[name], speeds[speed].change);
        g_autoptr(sonde_scenario) scenario = sonde_scenario_parse(text, NULL);
        sonde_prediction prediction;
        // A name that the program lacks is an error, and changes nothing.
        sonde_predict(report, &SONDE_NO_FILTER, scenario, &prediction, NULL);
        assert_int_equal(prediction.run_ns - prediction.gain_ns,
                         duration_with(&run, name, speeds[speed].unit_ns, NULL));
    }
}

static void segments_tile_any_range_at_any_resolution(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < ROUNDS; round++) {
        const program run = random_program(random, true);
        g_autoptr(sonde_report) report = record(&run);
        g_autoptr(sonde_diagnosis) diagnosis = sonde_diagnosis_new(report, &SONDE_NO_FILTER, NULL);
        int64_t tenth_ns = duration_with(&run, 0, UNIT, NULL) / 10;
        const sonde_range range = {tenth_ns * g_rand_int_range(random, 0, 5),
                                   tenth_ns * g_rand_int_range(random, 5, 11)};
        int64_t resolution_ns = round % 2 ? tenth_ns : 0, at_ns = range.start_ns;
        g_autoptr(GArray) segments = sonde_diagnosis_path(diagnosis, range, resolution_ns);
        for (guint i = 0; i < segments->len; i++) {
            const sonde_path_segment *segment = &g_array_index(segments, sonde_path_segment, i);
            assert_int_equal(segment->range.start_ns, at_ns);
            assert_true(i == 0 || segment->track != segment[-1].track);
            at_ns = segment->range.end_ns;
        }
        assert_int_equal(at_ns, range.end_ns);
        assert_true(!resolution_ns || segments->len <= 12);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_share_is_the_sensitivity_to_that_name),
        cmocka_unit_test(a_what_if_equals_running_the_changed_program),
        cmocka_unit_test(segments_tile_any_range_at_any_resolution),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
