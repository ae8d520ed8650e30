// The join and self times on random programs, against searching every event.
#include "unit.h"

#include <unistd.h>

#include "analysis/links/nest.h"
#include "core/base/files.h"
#include "core/report/writer.h"

enum {
    PROCESSES = 2,
    THREADS = 2,
    RUN_NS = 4000,
    STEP_NS = 900,
    SEEDS = 40,
};

// An event's name is its place in the list.
typedef struct {
    sonde_event event;
    int process;
    int64_t correlation, operator_id;
} made_span;

typedef struct {
    GRand *random;
    GArray *spans;
    sonde_track_id stream;
    int process;
    int64_t next_correlation, next_operator; // Each process counts from the same number.
} program;

static int pick(program *self, int limit)
{
    return g_rand_int_range(self->random, 0, limit);
}

static made_span *add(program *self, sonde_track_id track, sonde_kind kind, int64_t start_ns,
                      int64_t end_ns)
{
    made_span span = {
        {.start_ns = start_ns, .duration_ns = end_ns - start_ns, .track = track, .kind = kind},
        self->process,
        SONDE_NO_ID,
        SONDE_NO_ID};
    g_array_append_val(self->spans, span);
    return &g_array_index(self->spans, made_span, self->spans->len - 1);
}

// The call may be missing, doubled, or the launch of several kernels.
static void add_launch(program *self, sonde_track_id thread, int64_t start_ns, int64_t end_ns)
{
    int64_t correlation = self->next_correlation++;
    for (int layer = 0, layers = pick(self, 3); layer < layers; layer++) {
        made_span *call = add(self, thread, SONDE_KIND_API, start_ns + layer, end_ns);
        call->correlation = correlation;
        call->event.flags = pick(self, 2) ? SONDE_FLAG_DUPLICATE : 0;
    }
    for (int i = pick(self, 4); i > 0; i--) {
        int64_t run_ns = end_ns + pick(self, STEP_NS);
        made_span *work =
            add(self, self->stream, SONDE_KIND_KERNEL, run_ns, run_ns + pick(self, 9));
        work->correlation = pick(self, 8) ? correlation : SONDE_NO_ID;
        work->operator_id = pick(self, 2) ? pick(self, (int)self->next_operator + 2) : SONDE_NO_ID;
        work->event.flags = pick(self, 10) ? 0 : SONDE_FLAG_DUPLICATE;
    }
}

// Children lie strictly inside their parent, so the innermost is never a tie.
static void fill(program *self, sonde_track_id thread, int64_t from_ns, int64_t to_ns)
{
    for (int64_t at = from_ns + 1; at + 4 < to_ns;) {
        int64_t end_ns = at + 3 + pick(self, (int)MIN(to_ns - at - 3, RUN_NS / 8));
        int choice = pick(self, 4);
        if (choice == 0)
            add_launch(self, thread, at, end_ns);
        else if (choice == 1)
            add(self, thread, SONDE_KIND_RANGE, at, end_ns);
        else
            add(self, thread, SONDE_KIND_OPERATOR, at, end_ns)->operator_id = self->next_operator++;
        if (choice != 0)
            fill(self, thread, at, end_ns);
        at = end_ns + pick(self, 3);
    }
}

static sonde_track_id add_track(sonde_writer *writer, sonde_track_id parent, sonde_track_role role)
{
    sonde_track_info info = sonde_track_new(parent, role, sonde_writer_track_count(writer), NULL);
    return sonde_writer_add_track(writer, &info);
}

static void add_process(program *self, sonde_writer *writer)
{
    sonde_track_id process = add_track(writer, 0, SONDE_TRACK_PROCESS);
    self->stream =
        add_track(writer, add_track(writer, process, SONDE_TRACK_DEVICE), SONDE_TRACK_STREAM);
    self->next_correlation = self->next_operator = 0;
    for (int i = 0; i < THREADS; i++)
        fill(self, add_track(writer, process, SONDE_TRACK_THREAD), 0, RUN_NS);
    sonde_track_id main_thread = add_track(writer, process, SONDE_TRACK_THREAD);
    for (int64_t at = pick(self, STEP_NS); at < RUN_NS; at += STEP_NS + pick(self, 2) * 50)
        add(self, main_thread, SONDE_KIND_RANGE, at, at + STEP_NS)->event.action =
            SONDE_ACTION_STEP;
}

static sonde_report *write_spans(sonde_writer *writer, int fd, const GArray *spans)
{
    sonde_appender *appender = sonde_appender_new(writer);
    for (guint i = spans->len; i-- > 0;) {
        const made_span *span = &g_array_index(spans, made_span, i);
        g_autofree char *name = g_strdup_printf("%u", i);
        sonde_arg args[2];
        sonde_event event = span->event;
        event.name = sonde_text_of(name);
        event.args = args;
        if (span->correlation != SONDE_NO_ID)
            args[event.arg_count++] = sonde_arg_int(SONDE_ARG_CORRELATION, span->correlation);
        if (span->operator_id != SONDE_NO_ID)
            args[event.arg_count++] = sonde_arg_int(SONDE_ARG_OPERATOR_ID, span->operator_id);
        sonde_append(appender, &event);
    }
    sonde_appender_free(appender);
    assert_true(sonde_writer_finish(writer, NULL));
    return sonde_report_open_fd(dup(fd), "test", NULL);
}

static const made_span *made(sonde_report *report, const GArray *spans, const sonde_span_ref *span)
{
    if (!span->track)
        return NULL;
    guint64 place = g_ascii_strtoull(sonde_report_name(report, span->name_id), NULL, 10);
    return &g_array_index(spans, made_span, place);
}

#define EACH_SPAN(span, spans)                                 \
    for (const made_span *(span) = (made_span *)(spans)->data; \
         (span) < (made_span *)(spans)->data + (spans)->len; (span)++)

static const made_span *search_launch(const GArray *spans, const made_span *work)
{
    const made_span *best = NULL;
    EACH_SPAN(call, spans)
    {
        if (call->event.kind == SONDE_KIND_API && call->process == work->process &&
            call->correlation == work->correlation &&
            (!best || call->event.flags < best->event.flags))
            best = call;
    }
    return best;
}

static const made_span *search_around(const GArray *spans, const made_span *inner, sonde_kind kind)
{
    const made_span *best = NULL;
    EACH_SPAN(span, spans)
    {
        if (inner && span->event.kind == kind && span->event.track == inner->event.track &&
            span->event.start_ns <= inner->event.start_ns &&
            sonde_event_end(&span->event) >= sonde_event_end(&inner->event) &&
            (!best || span->event.duration_ns < best->event.duration_ns))
            best = span;
    }
    return best;
}

static const made_span *search_operator(const GArray *spans, const made_span *work)
{
    EACH_SPAN(span, spans)
    {
        if (span->event.kind == SONDE_KIND_OPERATOR && span->process == work->process &&
            span->operator_id == work->operator_id)
            return span;
    }
    return NULL;
}

static const made_span *search_step(const GArray *spans, const made_span *origin)
{
    EACH_SPAN(span, spans)
    {
        if (span->event.action == SONDE_ACTION_STEP && span->process == origin->process &&
            span->event.start_ns <= origin->event.start_ns &&
            origin->event.start_ns < sonde_event_end(&span->event))
            return span;
    }
    return NULL;
}

static void assert_link(sonde_report *report, const GArray *spans, const GArray *steps,
                        const sonde_link *link)
{
    const made_span *work = made(report, spans, &link->work);
    const made_span *launch = search_launch(spans, work);
    const made_span *op = search_around(spans, launch, SONDE_KIND_OPERATOR);
    op = op ? op : search_operator(spans, work);
    const made_span *origin =
        op && (!launch || op->event.track != launch->event.track) ? op : launch;
    assert_ptr_equal(made(report, spans, &link->launch), launch);
    assert_ptr_equal(made(report, spans, &link->op), op);
    assert_ptr_equal(made(report, spans, &link->range),
                     search_around(spans, origin, SONDE_KIND_RANGE));
    assert_ptr_equal(link->step == SONDE_NO_STEP
                         ? NULL
                         : made(report, spans, &g_array_index(steps, sonde_step, link->step).span),
                     search_step(spans, origin ? origin : work));
}

static void links_match_a_search(void **state)
{
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(made_span));
        int fd = sonde_open_scratch(NULL);
        g_autoptr(sonde_writer) writer = sonde_writer_new(fd, "test");
        program self = {random, spans};
        for (; self.process < PROCESSES; self.process++)
            add_process(&self, writer);
        g_autoptr(sonde_report) report = write_spans(writer, fd, spans);
        g_autoptr(sonde_links) links = sonde_links_new(report, &SONDE_NO_FILTER, NULL);

        int64_t unseen = 0, last_start_ns = 0;
        EACH_SPAN(span, spans)
        unseen += span->event.kind == SONDE_KIND_KERNEL && !span->event.flags;
        assert_true(unseen > 0);
        assert_true(sonde_links_rewind(links, SONDE_DEVICE_WORK, NULL));
        for (const sonde_link *link; (link = sonde_links_next(links)); unseen--) {
            assert_true(link->work.start_ns >= last_start_ns);
            last_start_ns = link->work.start_ns;
            assert_link(report, spans, sonde_links_steps(links), link);
        }
        assert_int_equal(unseen, 0);
    }
}

typedef struct {
    const GArray *spans;
    guint closed;
} self_time_check;

// Starts differ, so the owner of each nanosecond is the open span that started last.
static void assert_self_time(void *closed, void *parent, void *context)
{
    const sonde_frame *frame = closed;
    self_time_check *check = context;
    int64_t own_ns = 0;
    for (int64_t at = frame->span.start_ns; at < frame->span.end_ns; at++) {
        bool is_covered = false;
        EACH_SPAN(other, check->spans)
        is_covered |= other->event.start_ns > frame->span.start_ns && other->event.start_ns <= at &&
                      at < sonde_event_end(&other->event);
        own_ns += !is_covered;
    }
    assert_int_equal(frame->self_ns, own_ns);
    check->closed++;
}

static void self_time_holds_for_spans_that_cross(void **state)
{
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(made_span));
        int fd = sonde_open_scratch(NULL);
        g_autoptr(sonde_writer) writer = sonde_writer_new(fd, "test");
        program self = {random, spans};
        sonde_track_id thread = add_track(writer, 0, SONDE_TRACK_THREAD);
        for (int64_t at = 0; at < 600; at += 1 + pick(&self, 3))
            add(&self, thread, SONDE_KIND_OTHER, at, at + pick(&self, 2 + (int)seed * 8));
        g_autoptr(sonde_report) report = write_spans(writer, fd, spans);
        self_time_check check = {spans};
        g_autoptr(sonde_nest) nest =
            sonde_nest_new(report, (sonde_selection){0},
                           (sonde_nest_visitor){.close = assert_self_time, .context = &check});
        sonde_nest_finish(nest, thread);
        assert_int_equal(check.closed, spans->len);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_match_a_search),
        cmocka_unit_test(self_time_holds_for_spans_that_cross),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
