#include "formats/export/trace_event/titles.h"

#include <inttypes.h>

sonde_track_id sonde_shown_process(const sonde_report *report, sonde_track_id id)
{
    const sonde_track *track = sonde_report_track(report, id);
    if (track->device || track->process)
        return track->device ? track->device : track->process;
    while (track->info.parent)
        track = sonde_report_track(report, track->info.parent);
    return track->id;
}

static void append_title(GString *title, const sonde_track_info *info)
{
    const char *role = sonde_track_role_names[info->role];
    if (*info->name)
        g_string_append(title, info->name);
    else
        g_string_append(g_string_append_c(title, g_ascii_toupper(role[0])), role + 1);
    // Viewers show a pid or a tid themselves.
    bool is_shown = info->role == SONDE_TRACK_PROCESS || info->role == SONDE_TRACK_THREAD;
    g_autofree char *number = g_strdup_printf("%" PRId64, info->number);
    if (info->number != SONDE_NO_NUMBER &&
        !(*info->name && (is_shown || strstr(info->name, number))))
        g_string_append_printf(title, " %s", number);
}

char *sonde_process_title(const sonde_report *report, sonde_track_id id)
{
    const sonde_track *track = sonde_report_track(report, id);
    const sonde_track_info *info = &track->info;
    GString *title = g_string_new("");
    if (info->role == SONDE_TRACK_DEVICE)
        g_string_printf(title, "Device %" PRId64 "%s%s", info->number, *info->name ? ": " : "",
                        info->name);
    else
        append_title(title, info);
    int64_t pid = sonde_report_track(report, track->process)->info.number;
    if (info->rank != SONDE_NO_RANK)
        g_string_append_printf(title, " (rank %d)", info->rank);
    else if (info->role == SONDE_TRACK_DEVICE && pid > 0)
        g_string_append_printf(title, " (pid %" PRId64 ")", pid);
    return g_string_free(title, false);
}

char *sonde_thread_title(const sonde_report *report, sonde_track_id id)
{
    sonde_track_id process = sonde_shown_process(report, id);
    GString *title = g_string_new("");
    append_title(title, &sonde_report_track(report, id)->info);
    while (id != process && (id = sonde_report_track(report, id)->info.parent) != process) {
        const sonde_track_info *info = &sonde_report_track(report, id)->info;
        if (info->role == SONDE_TRACK_CONTEXT)
            continue;
        g_autoptr(GString) above = g_string_new("");
        append_title(above, info);
        g_string_prepend(title, g_string_append(above, " / ")->str);
    }
    return g_string_free(title, false);
}
