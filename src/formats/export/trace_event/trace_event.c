// Trace Event JSON for Perfetto and chrome://tracing, with what outline.h adds for Sonde itself.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/base/error.h"
#include "formats/export/export.h"
#include "formats/export/numbering.h"
#include "formats/export/trace_event/arrows.h"
#include "formats/export/trace_event/lanes.h"
#include "formats/export/trace_event/output.h"
#include "formats/export/trace_event/titles.h"
#include "formats/outline.h"

// Ids must survive a double. The report's own arrows stay below this, and drawn ones go above.
#define FIRST_DRAWN_ARROW (INT64_C(1) << 52)

typedef struct {
    const sonde_export *request;
    sonde_json_output *out;
    sonde_numbering *pids, *tids;
    uint32_t *pid_of; // By the track that is shown as a process; 0 until it is named.
    sonde_arrows *arrows;
    GHashTable *counter_names; // "pid name"
    bool has_events, has_several_hosts;
} exporter;

// The track being written.
typedef struct {
    const sonde_track *track;
    uint32_t pid;
    uint32_t tids[SONDE_MAX_LANES]; // 0 until a lane is used.
    sonde_lanes lanes;
    bool counter_needs_id;
} place;

static inline void put_int_member(sonde_json_output *out, const char *opening, int64_t number)
{
    sonde_json_put_raw(out, opening);
    sonde_json_put_int(out, number);
}

static inline void put_text_member(sonde_json_output *out, const char *opening, sonde_text text)
{
    sonde_json_put_raw(out, opening);
    sonde_json_put_string(out, text);
}

static void open_event(exporter *self, char phase, sonde_text name, uint32_t pid, uint32_t tid)
{
    sonde_json_put_raw(self->out, self->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    self->has_events = true;
    sonde_json_put(self->out, &phase, 1);
    put_text_member(self->out, "\",\"name\":", name);
    put_int_member(self->out, ",\"pid\":", pid);
    put_int_member(self->out, ",\"tid\":", tid);
}

static void open_timed_event(exporter *self, char phase, const sonde_event *event,
                             sonde_arrow_end at)
{
    open_event(self, phase, event->name, at.pid, at.tid);
    put_text_member(self->out, ",\"cat\":", event->category);
    sonde_json_put_raw(self->out, ",\"ts\":");
    sonde_json_put_time(self->out, at.time_ns);
}

// A tid of 0 names the process.
static void put_title(exporter *self, uint32_t pid, uint32_t tid, const char *title, int64_t order)
{
    open_event(self, 'M', sonde_text_of(tid ? "thread_name" : "process_name"), pid, tid);
    put_text_member(self->out, ",\"args\":{\"name\":", sonde_text_of(title));
    sonde_json_put_raw(self->out, "}}");
    open_event(self, 'M', sonde_text_of(tid ? "thread_sort_index" : "process_sort_index"), pid,
               tid);
    put_int_member(self->out, ",\"args\":{\"sort_index\":", order);
    sonde_json_put_raw(self->out, "}}");
}

static uint32_t find_pid(exporter *self, sonde_track_id id)
{
    const sonde_report *report = self->request->report;
    const sonde_track *shown = sonde_report_track(report, sonde_shown_process(report, id));
    uint32_t *pid = &self->pid_of[shown->id];
    if (*pid)
        return *pid;
    bool is_process = shown->info.role == SONDE_TRACK_PROCESS;
    *pid = sonde_numbering_claim(self->pids, 0, is_process ? shown->info.number : SONDE_NO_NUMBER);
    g_autofree char *title = sonde_process_title(report, shown->id);
    // A process is followed by its devices.
    put_title(self, *pid, 0, title, 2 * (int64_t)shown->process + !is_process);
    return *pid;
}

static uint32_t find_tid(exporter *self, place *at, int lane)
{
    if (at->tids[lane])
        return at->tids[lane];
    const sonde_track_info *info = &at->track->info;
    bool keeps_number =
        lane == 0 && (info->role == SONDE_TRACK_THREAD || info->role == SONDE_TRACK_STREAM);
    at->tids[lane] =
        sonde_numbering_claim(self->tids, at->pid, keeps_number ? info->number : SONDE_NO_NUMBER);
    g_autofree char *title = sonde_thread_title(self->request->report, at->track->id);
    g_autofree char *more = lane ? g_strdup_printf("%s (overlapping %d)", title, lane) : NULL;
    put_title(self, at->pid, at->tids[lane], lane ? more : title,
              (int64_t)at->track->id * SONDE_MAX_LANES + lane);
    return at->tids[lane];
}

static void close_event(sonde_json_output *out, const sonde_event *event)
{
    const int64_t tags[SONDE_TAG_COUNT] = {event->track, event->type,   event->kind,
                                           event->api,   event->action, event->flags};
    sonde_json_put_raw(out, ",\"" SONDE_OUTLINE_MEMBER "\":[");
    for (int i = 0; i < SONDE_TAG_COUNT; i++)
        put_int_member(out, i ? "," : "", tags[i]);
    for (uint32_t i = 0; i < event->arg_count; i++)
        put_int_member(out, ",", sonde_arg_code(&event->args[i]));
    sonde_json_put_raw(out, "],\"args\":{");
    for (uint32_t i = 0; i < event->arg_count; i++) {
        put_text_member(out, i ? "," : "", sonde_text_of(sonde_key_name(event->args[i].key)));
        sonde_json_put_raw(out, ":");
        sonde_json_put_value(out, &event->args[i]);
    }
    sonde_json_put_raw(out, "}}");
}

static void put_span(exporter *self, place *at, const sonde_event *span)
{
    int lane = span->flags & SONDE_FLAG_ASYNC ? -1 : sonde_lanes_place(&at->lanes, span);
    sonde_arrow_end start = {span->start_ns, at->pid, find_tid(self, at, MAX(lane, 0))};
    open_timed_event(self, lane < 0 ? 'b' : 'X', span, start);
    sonde_json_put_raw(self->out, ",\"dur\":");
    sonde_json_put_time(self->out, span->duration_ns);
    if (lane >= 0) {
        close_event(self->out, span);
        sonde_arrows_add(self->arrows, span, start);
        return;
    }
    put_int_member(self->out, ",\"id\":", span->id + 1);
    close_event(self->out, span);
    open_timed_event(self, 'e', span,
                     (sonde_arrow_end){sonde_event_end(span), start.pid, start.tid});
    put_int_member(self->out, ",\"id\":", span->id + 1);
    sonde_json_put_raw(self->out, "}");
}

// A viewer's ids are numbers that hold for the whole file; the report's hold for one host.
static int64_t arrow_id(const exporter *self, const place *at, const sonde_event *flow)
{
    int64_t number = sonde_event_int(flow, SONDE_ARG_FLOW_ID, -1);
    if (!self->has_several_hosts && number >= 0 && number < FIRST_DRAWN_ARROW)
        return number;
    sonde_text text = sonde_event_text(flow, SONDE_ARG_FLOW_ID);
    if (text.length == 0)
        text = (sonde_text){(const char *)&number, sizeof number};
    return XXH64(text.data, text.length, at->track->host) % FIRST_DRAWN_ARROW;
}

static void open_flow(exporter *self, const sonde_event *flow, int64_t phase, int64_t id,
                      sonde_arrow_end end)
{
    open_timed_event(self,
                     phase == SONDE_FLOW_START  ? 's'
                     : phase == SONDE_FLOW_STEP ? 't'
                                                : 'f',
                     flow, end);
    put_int_member(self->out, phase == SONDE_FLOW_END ? ",\"bp\":\"e\",\"id\":" : ",\"id\":", id);
}

static void put_moment(exporter *self, place *at, const sonde_event *event)
{
    sonde_arrow_end point = {event->start_ns, at->pid};
    if (event->type == SONDE_COUNTER) {
        open_timed_event(self, 'C', event, point);
        if (at->counter_needs_id)
            put_int_member(self->out, ",\"id\":", event->track);
    } else if (event->type == SONDE_FLOW) {
        point.tid = find_tid(self, at, sonde_lanes_at(&at->lanes, event->start_ns));
        open_flow(self, event, sonde_event_int(event, SONDE_ARG_FLOW_PHASE, SONDE_FLOW_END),
                  arrow_id(self, at, event), point);
    } else {
        point.tid = find_tid(self, at, 0);
        open_timed_event(self, 'i', event, point);
        sonde_json_put_raw(self->out, ",\"s\":\"t\"");
    }
    close_event(self->out, event);
}

static void put_track(exporter *self, sonde_track_id id)
{
    g_autoptr(sonde_cursor) cursor = sonde_export_cursor(self->request, id);
    const sonde_event *event = sonde_cursor_next(cursor);
    if (!event)
        return;
    place at = {.track = sonde_report_track(self->request->report, id), .pid = find_pid(self, id)};
    // Viewers merge the counters of a process that have one name.
    if (at.track->types & SONDE_BIT(SONDE_COUNTER))
        at.counter_needs_id = !g_hash_table_add(
            self->counter_names, g_strdup_printf("%u %s", at.pid, at.track->info.name));
    for (; event && !self->out->failure; event = sonde_cursor_next(cursor)) {
        if (event->type == SONDE_SPAN)
            put_span(self, &at, event);
        else
            put_moment(self, &at, event);
    }
    sonde_lanes_clear(&at.lanes);
}

static bool put_arrows(exporter *self, GError **error)
{
    if (!sonde_arrows_join(self->arrows, error))
        return false;
    const sonde_event flow = {.name = sonde_text_of("launch"), .category = sonde_text_of("launch")};
    sonde_arrow_end from, to;
    for (int64_t id = FIRST_DRAWN_ARROW; sonde_arrows_next(self->arrows, &from, &to); id++) {
        open_flow(self, &flow, SONDE_FLOW_START, id, from);
        sonde_json_put_raw(self->out, "}");
        open_flow(self, &flow, SONDE_FLOW_END, id, to);
        sonde_json_put_raw(self->out, "}");
    }
    return true;
}

static int put_bytes(const char *bytes, size_t size, void *out)
{
    sonde_json_put(out, bytes, size);
    return 0;
}

static bool has_several_hosts(const sonde_report *report)
{
    int count = 0;
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++)
        count += sonde_report_track(report, id)->info.role == SONDE_TRACK_HOST;
    return count > 1;
}

static bool put_report(const sonde_export *request, sonde_json_output *out, GError **error)
{
    g_autoptr(sonde_numbering) pids = sonde_numbering_new(INT32_MAX);
    g_autoptr(sonde_numbering) tids = sonde_numbering_new(INT32_MAX);
    g_autofree uint32_t *pid_of = g_new0(uint32_t, sonde_report_track_count(request->report) + 1);
    g_autoptr(sonde_arrows) arrows = sonde_arrows_new(request->report);
    g_autoptr(GHashTable) counter_names =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    exporter self = {
        request, out,    pids,          tids,
        pid_of,  arrows, counter_names, .has_several_hosts = has_several_hosts(request->report)};
    g_autoptr(json_t) outline = sonde_outline_new(request->report);
    sonde_json_put_raw(out, "{\"" SONDE_OUTLINE_MEMBER "\":");
    json_dump_callback(outline, put_bytes, out, JSON_COMPACT);
    sonde_json_put_raw(out, ",\n\"displayTimeUnit\":\"ns\",\n\"traceEvents\":[");
    for (guint i = 0; i < request->tracks->len; i++)
        put_track(&self, g_array_index(request->tracks, sonde_track_id, i));
    if (!put_arrows(&self, error))
        return false;
    sonde_json_put_raw(out, "\n]}\n");
    sonde_json_flush(out);
    return true;
}

static bool run(const sonde_export *request, GError **error)
{
    g_autofree sonde_json_output *out = g_new0(sonde_json_output, 1);
    out->fd = request->path ? open(request->path, O_WRONLY | O_CLOEXEC) : dup(STDOUT_FILENO);
    if (out->fd < 0)
        return sonde_fail_errno(error, "cannot write %s", request->label);
    bool is_whole = put_report(request, out, error);
    if (close(out->fd) != 0 && !out->failure)
        out->failure = errno;
    errno = out->failure;
    return is_whole &&
           (!out->failure || sonde_fail_errno(error, "cannot write %s", request->label));
}

const sonde_exporter sonde_json_exporter = {
    .name = "json",
    .help = "Trace Event JSON, for Perfetto and chrome://tracing",
    .run = run,
};
