// Seeded properties of the Trace Event importer: the report does not depend on block size, threads
// or SIMD path, a fault costs no event wherever it lies, and a cut file keeps every whole event.
#include "unit.h"

#include <unistd.h>

#include "core/base/files.h"
#include "formats/import/trace_event/trace_event.h"

enum {
    EVENT_COUNT = 60,
    SEED_COUNT = 40
};

typedef struct {
    char *content; // Every event, problem and piece of metadata, or the error.
    uint64_t spans, repaired;
    int64_t total_ns;
} result;

static const char *pick(GRand *random, const char *const choices[], size_t count)
{
    return choices[g_rand_int_range(random, 0, (int)count)];
}

#define PICK(random, ...)                            \
    pick(random, (const char *const[]){__VA_ARGS__}, \
         sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

static const char *some_string(GRand *random, bool *is_broken)
{
    if (!*is_broken || g_rand_boolean(random))
        return PICK(random, "plain", "", "caf\xc3\xa9 \\ud83d\\ude00", "a\\\"b\\\\",
                    "}, {\\\"ph\\\": \\\"X\\\"",
                    "a name long enough to span two loads of the map of stops");
    *is_broken = false;
    return PICK(random, "C:\\dir\\x", "dir\\", "\xff\x01", "say \"hi\", then", "5\" disk",
                "{\"a\": \"b\", \"c\": \"d\"}", "\"quoted\"");
}

// Event `index` lasts that many microseconds. Returns whether it has a fault.
static bool add_event(GString *text, GRand *random, int index, const char *space, bool may_break)
{
    bool wanted = may_break && g_rand_int_range(random, 0, 4) == 0, pending = wanted;
    char *members[] = {
        g_strdup("\"ph\": \"X\""),
        g_strdup_printf("\"name\": \"%s\"", some_string(random, &pending)),
        g_strdup_printf("\"pid\": 1,%s\"tid\": %d", space, g_rand_int_range(random, 0, 3)),
        g_strdup_printf("\"ts\": %d.5,%s\"dur\": %d", 1 + index * 7, space, index),
        NULL,
        NULL,
    };
    const char *string = some_string(random, &pending);
    // The objects in the list look like events, so that some guesses of a boundary are wrong.
    const char *value = pending
                            ? PICK(random, "inf", "[1 2]", "[1,]", "-nan", "")
                            : PICK(random, "1", "-2.5e3", "null", "[{\"name\": 1}, {\"name\": 2}]");
    members[4] = g_strdup_printf("\"args\": {\"s\": \"%s\",%s\"v\": %s}", string, space, value);
    for (int i = 4; i > 0; i--) {
        int other = g_rand_int_range(random, 0, i + 1);
        char *swapped = members[i];
        members[i] = members[other];
        members[other] = swapped;
    }
    g_string_append_c(text, '{');
    for (int i = 0; members[i]; i++) {
        g_string_append_printf(text, "%s%s%s", i ? "," : "", space, members[i]);
        g_free(members[i]);
    }
    g_string_append_c(text, '}');
    return wanted;
}

// `ends` gets the offset after each event.
static GString *make_trace(GRand *random, bool may_break, size_t ends[EVENT_COUNT],
                           uint64_t *faults)
{
    const char *space = PICK(random, "", " ", "\r\n    ");
    bool is_object = g_rand_boolean(random);
    GString *text = g_string_new(PICK(random, "", "\xef\xbb\xbf", "\n"));
    g_string_append(text,
                    is_object ? "{\"a\": [{\"name\": 1}, {\"name\": 2}], \"traceEvents\": [" : "[");
    *faults = 0;
    for (int i = 0; i < EVENT_COUNT; i++) {
        bool bad_comma = i > 0 && may_break && g_rand_int_range(random, 0, 10) == 0;
        g_string_append(text, bad_comma ? PICK(random, "", ",,") : i ? "," : "");
        *faults += bad_comma + add_event(g_string_append(text, space), random, i, space, may_break);
        ends[i] = text->len;
    }
    return g_string_append(text, is_object ? "], \"z\": 12345}" : "]");
}

static char *describe_event(sonde_report *report, const sonde_event *event)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %s %" G_GINT64_FORMAT,
                    event->start_ns, event->duration_ns, event->name.data,
                    sonde_report_track(report, event->track)->info.number);
    for (const sonde_arg *arg = event->args; arg < event->args + event->arg_count; arg++) {
        g_string_append_printf(line, " %s:%d=", sonde_key_name(arg->key), arg->type);
        if (sonde_value_is_text(arg->type))
            g_string_append(line, arg->text.data);
        else
            g_string_append_printf(line, "%" G_GINT64_FORMAT, arg->integer);
    }
    return g_string_free(line, false);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static result describe(sonde_report *report, json_t *metadata)
{
    result found = {0};
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(sonde_cursor) cursor =
        sonde_cursor_new(report, &(sonde_selection){.args = SONDE_ARGS_ALL});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor)); found.spans++) {
        found.total_ns += event->duration_ns;
        g_ptr_array_add(lines, describe_event(report, event));
    }
    g_autoptr(sonde_trust) trust = sonde_report_trust(report);
    json_object_del(trust->problems, "ends_early"); // It names the file.
    g_ptr_array_add(lines, g_strdup(trust->complete ? "complete" : "cut"));
    g_ptr_array_add(lines, json_dumps(trust->problems, JSON_SORT_KEYS));
    g_ptr_array_add(lines, json_dumps(metadata, JSON_SORT_KEYS));
    g_ptr_array_sort(lines, compare_lines);
    g_ptr_array_add(lines, NULL);
    found.repaired = trust->repaired;
    found.content = g_strjoinv("\n", (char **)lines->pdata);
    return found;
}

static result import(const char *data, size_t size, sonde_json_tuning tuning)
{
    int file = sonde_open_scratch(NULL), output = sonde_open_scratch(NULL);
    assert_true(sonde_write_all(file, data, size));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    g_autoptr(sonde_input) input = sonde_input_open(path, NULL);
    close(file);
    g_autoptr(sonde_writer) writer = sonde_writer_new(dup(output), "report");
    g_autoptr(json_t) metadata = json_object();
    sonde_track_info host = sonde_track_new(0, SONDE_TRACK_HOST, 0, NULL);
    sonde_source source = {"trace",
                           input,
                           &(sonde_import_options){0},
                           writer,
                           sonde_writer_add_track(writer, &host),
                           .metadata = metadata};
    g_autoptr(GError) error = NULL;
    if (!sonde_import_trace_events(&source, tuning, &error)) {
        close(output);
        return (result){g_strdup(error->message)};
    }
    assert_true(sonde_writer_finish(writer, NULL));
    g_autoptr(sonde_report) report = sonde_report_open_fd(output, "report", NULL);
    return describe(report, metadata);
}

// Imports the text in several ways, which must all agree. The content is freed.
static result import_every_way(const char *data, size_t size, GRand *random)
{
    result whole = import(data, size, (sonde_json_tuning){size + 1, 1});
    for (const sonde_stops_path *path = sonde_stops_paths(); path->name; path++) {
        for (int largest = 8; largest < 5000; largest *= 20) {
            sonde_json_tuning tuning = {g_rand_int_range(random, 1, largest),
                                        largest > 8 ? g_rand_int_range(random, 1, 5) : 1,
                                        path->mark};
            g_autofree char *content = import(data, size, tuning).content;
            assert_string_equal(content, whole.content);
        }
    }
    g_free(g_steal_pointer(&whole.content));
    return whole;
}

static void faults_cost_no_event_and_are_all_counted(void **state)
{
    for (guint32 seed = 0; seed < SEED_COUNT; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        size_t ends[EVENT_COUNT];
        uint64_t faults;
        g_autoptr(GString) text = make_trace(random, seed % 4 > 0, ends, &faults);
        result found = import_every_way(text->str, text->len, random);
        assert_int_equal(found.spans, EVENT_COUNT);
        assert_int_equal(found.total_ns, EVENT_COUNT * (EVENT_COUNT - 1) / 2 * SONDE_NS_PER_US);
        assert_int_equal(found.repaired, faults);
    }
}

static void a_cut_file_keeps_its_whole_events(void **state)
{
    for (guint32 seed = 0; seed < SEED_COUNT; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        size_t ends[EVENT_COUNT];
        uint64_t faults, whole = 0;
        g_autoptr(GString) text = make_trace(random, seed % 2, ends, &faults);
        size_t size = g_rand_int_range(random, (int)ends[0], (int)text->len);
        while (whole < EVENT_COUNT && ends[whole] <= size)
            whole++;
        assert_int_equal(import_every_way(text->str, size, random).spans, whole);
    }
}

static void random_damage_reads_alike_and_stays_local(void **state)
{
    static const char bytes[] = "\"\\{}[],: x\n\xff";
    for (guint32 seed = 0; seed < 2 * SEED_COUNT; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        size_t ends[EVENT_COUNT];
        uint64_t faults;
        g_autoptr(GString) text = make_trace(random, false, ends, &faults);
        const int wounds = 4;
        for (int i = 0; i < wounds; i++)
            text->str[g_rand_int_range(random, (int)ends[0], (int)text->len)] =
                bytes[g_rand_int_range(random, 0, sizeof bytes)];
        assert_in_range(import_every_way(text->str, text->len, random).spans,
                        EVENT_COUNT - 2 * wounds, EVENT_COUNT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_cost_no_event_and_are_all_counted),
        cmocka_unit_test(a_cut_file_keeps_its_whole_events),
        cmocka_unit_test(random_damage_reads_alike_and_stays_local),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
