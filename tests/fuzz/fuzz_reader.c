// Opens any bytes as a report and reads it in every way. This build trusts all checksums.
#include "core/report/summary.h"
#include "fuzz.h"

// A few bytes may claim very many events or tracks, and the first show as much as the rest.
#define MAX_EVENTS 2000
#define MAX_TRACKS 16
#define PIXELS 64

static void check_text(sonde_text text)
{
    if (text.data[text.length] != '\0' || !g_utf8_validate_len(text.data, text.length, NULL))
        abort();
}

// Returns the id of the last event read.
static uint64_t drain(sonde_report *report, sonde_cursor *cursor)
{
    uint64_t id = 0;
    const sonde_event *event;
    for (int count = 0; count < MAX_EVENTS && (event = sonde_cursor_next(cursor)); count++) {
        if (event->duration_ns < 0 || sonde_event_end(event) < event->start_ns ||
            event->kind >= SONDE_KIND_COUNT || event->track > sonde_report_track_count(report))
            abort();
        check_text(event->name);
        check_text(event->category);
        for (const sonde_arg *arg = event->args; arg < event->args + event->arg_count; arg++) {
            check_text(sonde_text_of(sonde_key_name(arg->key)));
            if (sonde_value_is_text(arg->type))
                check_text(arg->text);
        }
        id = event->id;
    }
    sonde_cursor_free(cursor);
    return id;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(sonde_report) report = sonde_report_open_fd(memory_file(data, size), "report", NULL);
    if (!report)
        return 0;
    sonde_range all = sonde_report_extent(report);
    sonde_range half = {all.start_ns / 2 + all.end_ns / 2, all.end_ns};
    uint64_t id =
        drain(report, sonde_cursor_new(report, &(sonde_selection){.args = SONDE_ARGS_ALL}));
    drain(report, sonde_cursor_at(report, id, SONDE_ARGS_ALL));
    drain(report, sonde_cursor_new(report, &(sonde_selection){.range = &half,
                                                              .ordered = true,
                                                              .args = SONDE_ARGS_CANONICAL}));
    for (sonde_track_id track = 1; track <= MIN(sonde_report_track_count(report), MAX_TRACKS);
         track++)
        g_array_unref(sonde_report_summarise(report, track, all,
                                             all.end_ns / PIXELS - all.start_ns / PIXELS + 1));
    sonde_report_verify(report);
    sonde_trust_free(sonde_report_trust(report));
    return 0;
}
