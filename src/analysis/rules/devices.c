#include "analysis/rules/devices.h"

static void clear_device(gpointer data)
{
    g_array_unref(((sonde_device_tracks *)data)->tracks);
}

GArray *sonde_devices_with(const sonde_report *report, const sonde_filter *filter, uint32_t kinds)
{
    GArray *devices = g_array_new(FALSE, FALSE, sizeof(sonde_device_tracks));
    g_array_set_clear_func(devices, clear_device);
    uint32_t track_count = sonde_report_track_count(report);
    g_autofree GArray **tracks_of = g_new0(GArray *, track_count + 1);
    for (sonde_track_id id = 1; id <= track_count; id++) {
        const sonde_track *track = sonde_report_track(report, id);
        if (!track->device || !(track->kinds & kinds) ||
            !sonde_filter_has_track(filter, report, id))
            continue;
        if (!tracks_of[track->device]) {
            sonde_device_tracks device = {track->device, g_array_new(FALSE, FALSE, sizeof id)};
            g_array_append_val(devices, device);
            tracks_of[track->device] = device.tracks;
        }
        g_array_append_val(tracks_of[track->device], id);
    }
    return devices;
}

sonde_cursor *sonde_spans_on(sonde_report *report, const GArray *tracks, sonde_selection selection)
{
    static const sonde_track_id none;
    selection.types = SONDE_BIT(SONDE_SPAN);
    selection.without_flags |= SONDE_FLAG_DUPLICATE;
    selection.tracks = tracks->len ? (const sonde_track_id *)tracks->data : &none;
    selection.track_count = tracks->len;
    return sonde_cursor_new(report, &selection);
}
