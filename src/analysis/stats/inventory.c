#include "analysis/stats/inventory.h"

// Spans by their kind, and other events by their type.
static json_t *count_events(sonde_report *report)
{
    json_int_t kinds[SONDE_KIND_COUNT] = {0}, types[SONDE_TYPE_COUNT] = {0};
    g_autoptr(sonde_cursor) cursor = sonde_cursor_new(report, &(sonde_selection){0});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        if (event->type == SONDE_SPAN)
            kinds[event->kind]++;
        else
            types[event->type]++;
    }
    json_t *counts = json_object();
    for (size_t i = 0; i < SONDE_KIND_COUNT; i++) {
        if (kinds[i])
            json_object_set_new(counts, sonde_kind_names[i], json_integer(kinds[i]));
    }
    for (size_t i = 0; i < SONDE_TYPE_COUNT; i++) {
        if (types[i])
            json_object_set_new(counts, sonde_type_names[i], json_integer(types[i]));
    }
    return counts;
}

typedef struct {
    json_int_t events, lanes; // At or below a process or a device; lanes are threads or streams.
} track_totals;

static track_totals *total_tracks(const sonde_report *report)
{
    track_totals *totals = g_new0(track_totals, sonde_report_track_count(report) + 1);
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++) {
        const sonde_track *track = sonde_report_track(report, id);
        totals[track->process].events += (json_int_t)track->event_count;
        totals[track->process].lanes += track->info.role == SONDE_TRACK_THREAD;
        totals[track->device].events += (json_int_t)track->event_count;
        totals[track->device].lanes += track->info.role == SONDE_TRACK_STREAM;
    }
    return totals;
}

static json_t *number_of(const sonde_track *track)
{
    return track->id && track->info.number != SONDE_NO_NUMBER ? json_integer(track->info.number)
                                                              : json_null();
}

// Those that have events.
static json_t *list_tracks(const sonde_report *report, const track_totals *totals,
                           sonde_track_role role)
{
    bool of_devices = role == SONDE_TRACK_DEVICE;
    json_t *list = json_array();
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++) {
        const sonde_track *track = sonde_report_track(report, id);
        if (track->info.role != role || !totals[id].events)
            continue;
        int32_t rank = track->info.rank;
        json_t *item = json_pack("{so so so sI sI}", "name", sonde_json_string(track->info.name),
                                 "pid", number_of(sonde_report_track(report, track->process)),
                                 "rank", rank == SONDE_NO_RANK ? json_null() : json_integer(rank),
                                 of_devices ? "streams" : "threads", totals[id].lanes, "events",
                                 totals[id].events);
        if (of_devices)
            json_object_set_new(item, "device", number_of(track));
        json_array_append_new(list, item);
    }
    return list;
}

json_t *sonde_inventory(sonde_report *report)
{
    sonde_report_verify(report);
    json_t *counts = count_events(report);
    g_autoptr(sonde_trust) trust = sonde_report_trust(report);
    json_t *warnings = json_array();
    for (char **warning = trust->warnings; warning && *warning; warning++)
        json_array_append_new(warnings, sonde_json_string(*warning));
    // What a damaged chunk held is not counted.
    json_int_t events = 0;
    const char *kind;
    json_t *count;
    json_object_foreach (counts, kind, count)
        events += json_integer_value(count);
    sonde_range extent = sonde_report_extent(report);
    g_autofree track_totals *totals = total_tracks(report);
    return json_pack("{so sI sI sI sb so sO sI sI sI so so so sO}", "file",
                     sonde_json_string(sonde_report_label(report)), "events", events, "lost",
                     (json_int_t)trust->lost, "repaired", (json_int_t)trust->repaired, "complete",
                     trust->complete, "warnings", warnings, "problems", trust->problems, "start_ns",
                     (json_int_t)extent.start_ns, "end_ns", (json_int_t)extent.end_ns, "tracks",
                     (json_int_t)sonde_report_track_count(report), "kinds", counts, "processes",
                     list_tracks(report, totals, SONDE_TRACK_PROCESS), "devices",
                     list_tracks(report, totals, SONDE_TRACK_DEVICE), "metadata",
                     sonde_report_meta(report));
}
