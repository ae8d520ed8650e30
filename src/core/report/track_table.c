#include "core/report/track_table.h"

#include "core/report/metadata.h"

enum {
    DEEPEST_TREE = 64
};

static void clear_track(void *element)
{
    sonde_track *track = element;
    g_free((char *)track->info.name);
    json_decref(track->info.properties);
}

GArray *sonde_tracks_new(void)
{
    GArray *tracks = g_array_new(FALSE, FALSE, sizeof(sonde_track));
    g_array_set_clear_func(tracks, clear_track);
    sonde_tracks_at(tracks, 0);
    return tracks;
}

sonde_track *sonde_tracks_at(GArray *tracks, sonde_track_id id)
{
    while (tracks->len <= id) {
        sonde_track blank = {tracks->len,
                             sonde_track_new(0, SONDE_TRACK_GROUP, SONDE_NO_NUMBER, g_strdup(""))};
        g_array_append_val(tracks, blank);
    }
    return &g_array_index(tracks, sonde_track, id);
}

void sonde_tracks_set(GArray *tracks, sonde_track_id id, const sonde_track_info *info)
{
    sonde_track_info copy = *info;
    copy.name = g_utf8_make_valid(info->name ? info->name : "", -1);
    copy.properties = json_is_object(info->properties) ? json_deep_copy(info->properties) : NULL;
    sonde_track *track = sonde_tracks_at(tracks, id);
    clear_track(track);
    track->info = copy;
}

json_t *sonde_track_to_json(const sonde_track *track)
{
    const sonde_track_info *info = &track->info;
    return json_pack("{sisissss sIsisisi sIsO*}", "id", track->id, "parent", info->parent, "role",
                     sonde_track_role_names[info->role], "name", info->name, "number",
                     (json_int_t)info->number, "rank", info->rank, "kind", info->default_kind,
                     "flags", info->default_flags, "clock_offset_ns",
                     (json_int_t)info->clock_offset_ns, "properties", info->properties);
}

bool sonde_tracks_take_json(GArray *tracks, const json_t *described)
{
    sonde_track_info info = {0};
    int id, parent, kind, flags;
    json_int_t number, offset_ns;
    const char *role;
    if (json_unpack((json_t *)described, "{sisissss sIsisisi sIs?o}", "id", &id, "parent", &parent,
                    "role", &role, "name", &info.name, "number", &number, "rank", &info.rank,
                    "kind", &kind, "flags", &flags, "clock_offset_ns", &offset_ns, "properties",
                    &info.properties) != 0 ||
        id <= 0 || id > SONDE_MAX_TRACKS)
        return false;
    for (int i = 0; i < SONDE_TRACK_ROLE_COUNT; i++) {
        if (g_str_equal(role, sonde_track_role_names[i]))
            info.role = i;
    }
    info.parent = parent;
    info.number = number;
    info.rank = MAX(info.rank, SONDE_NO_RANK);
    info.default_kind = sonde_known(kind, SONDE_KIND_COUNT);
    info.default_flags = flags % SONDE_BIT(SONDE_FLAG_COUNT);
    info.clock_offset_ns = CLAMP(offset_ns, -SONDE_MAX_TIME_NS, SONDE_MAX_TIME_NS);
    sonde_tracks_set(tracks, id, &info);
    return true;
}

static void inherit(sonde_track *track, const sonde_track *parent)
{
    sonde_track_info *info = &track->info;
    if (info->rank == SONDE_NO_RANK)
        info->rank = parent->info.rank;
    if (info->default_kind == SONDE_KIND_OTHER)
        info->default_kind = parent->info.default_kind;
    info->default_flags |= parent->info.default_flags;
    int64_t offset_ns = info->clock_offset_ns + parent->info.clock_offset_ns;
    info->clock_offset_ns = CLAMP(offset_ns, -SONDE_MAX_TIME_NS, SONDE_MAX_TIME_NS);
    track->host = info->role == SONDE_TRACK_HOST ? track->id : parent->host;
    track->process = info->role == SONDE_TRACK_PROCESS ? track->id : parent->process;
    track->device = info->role == SONDE_TRACK_DEVICE ? track->id : parent->device;
    track->context = info->role == SONDE_TRACK_CONTEXT ? track->id : parent->context;
    track->stream = info->role == SONDE_TRACK_STREAM ? track->id : parent->stream;
}

// `levels` holds 0 for a track not yet seen, and else its depth; one being resolved is too deep.
static void resolve(GArray *tracks, uint8_t *levels, sonde_track_id id, int recursion)
{
    if (levels[id] != 0)
        return;
    levels[id] = DEEPEST_TREE;
    sonde_track *track = sonde_tracks_at(tracks, id);
    sonde_track_id parent = track->info.parent;
    if (parent < tracks->len && recursion < DEEPEST_TREE)
        resolve(tracks, levels, parent, recursion + 1);
    if (parent >= tracks->len || levels[parent] == 0 || levels[parent] == DEEPEST_TREE)
        parent = track->info.parent = 0;
    inherit(track, sonde_tracks_at(tracks, parent));
    levels[id] = levels[parent] + 1;
}

void sonde_tracks_resolve(GArray *tracks)
{
    g_autofree uint8_t *levels = g_malloc0(tracks->len);
    levels[0] = 1;
    for (sonde_track_id id = 1; id < tracks->len; id++)
        resolve(tracks, levels, id, 0);
}

void sonde_track_add_chunk(sonde_track *track, const sonde_chunk_head *head)
{
    bool is_first = track->event_count == 0;
    track->extent.start_ns =
        is_first ? head->start_ns : MIN(track->extent.start_ns, head->start_ns);
    track->extent.end_ns = is_first ? head->end_ns : MAX(track->extent.end_ns, head->end_ns);
    track->event_count += head->count;
    track->types |= head->types;
    track->kinds |= head->kinds;
}
