#include "formats/outline.h"

#include "core/base/error.h"
#include "core/base/secrets.h"

#define MAX_TRACK_DEPTH 64

sonde_key sonde_key_from_code(sonde_text name, int64_t code)
{
    uint64_t meaning = (uint64_t)code >> SONDE_CODE_MEANING_SHIFT;
    if (meaning >= SONDE_ARG_COUNT)
        meaning = SONDE_ARG_NONE;
    return meaning && (code & SONDE_CODE_BARE) ? meaning : sonde_key_intern(name, meaning);
}

static json_t *describe_track(const sonde_track *track)
{
    const sonde_track_info *info = &track->info;
    return json_pack("{sI sI ss so sI si sO*}", "id", (json_int_t)track->id, "parent",
                     (json_int_t)info->parent, "role", sonde_track_role_names[info->role], "name",
                     sonde_json_string(info->name), "number", (json_int_t)info->number, "rank",
                     info->rank, "properties", info->properties);
}

json_t *sonde_outline_new(sonde_report *report)
{
    // The outline goes out ahead of the events, so damage must be known before they are read.
    sonde_report_verify(report);
    g_autoptr(sonde_trust) trust = sonde_report_trust(report);
    json_t *tracks = json_array();
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++)
        json_array_append_new(tracks, describe_track(sonde_report_track(report, id)));
    return json_pack("{si sO sO so}", "version", SONDE_OUTLINE_VERSION, "metadata",
                     sonde_report_meta(report), "problems", trust->problems, "tracks", tracks);
}

// An unknown name gives the first value.
static int find_name(const char *const names[], int count, json_t *name)
{
    while (--count > 0 && g_strcmp0(names[count], json_string_value(name)) != 0) {
    }
    return count;
}

static int64_t int_member(json_t *object, const char *name, int64_t absent)
{
    json_t *value = json_object_get(object, name);
    return json_is_integer(value) ? json_integer_value(value) : absent;
}

static sonde_track_info read_track(json_t *track)
{
    json_t *properties = json_object_get(track, "properties");
    sonde_track_info info = sonde_track_new(
        0,
        find_name(sonde_track_role_names, SONDE_TRACK_ROLE_COUNT, json_object_get(track, "role")),
        int_member(track, "number", SONDE_NO_NUMBER),
        json_string_value(json_object_get(track, "name")));
    int64_t rank = int_member(track, "rank", SONDE_NO_RANK);
    info.rank = rank >= 0 && rank <= INT32_MAX ? rank : SONDE_NO_RANK;
    info.properties = json_is_object(properties) ? properties : NULL;
    return info;
}

static uint64_t parent_of(json_t *tracks, uint64_t id)
{
    return int_member(json_array_get(tracks, id - 1), "parent", 0);
}

static bool is_forest(json_t *tracks)
{
    size_t count = json_array_size(tracks);
    for (size_t id = 1; id <= count; id++) {
        int depth = 0;
        for (uint64_t at = id; at; at = parent_of(tracks, at)) {
            if (at > count || ++depth > MAX_TRACK_DEPTH)
                return false;
        }
    }
    return json_is_array(tracks) && count < SONDE_MAX_TRACKS;
}

// The id of the only root, or 0.
static size_t lone_root(json_t *tracks)
{
    size_t root = 0;
    for (size_t id = 1; id <= json_array_size(tracks); id++) {
        if (parent_of(tracks, id))
            continue;
        if (root)
            return 0;
        root = id;
    }
    return root;
}

// Every track stays below the source's root, whose clock offset aligns it with other files.
static GArray *restore_tracks(json_t *tracks, sonde_source *source)
{
    size_t count = json_array_size(tracks), root = lone_root(tracks);
    GArray *ids = g_array_new(false, true, sizeof(sonde_track_id));
    sonde_track_id *restored = (sonde_track_id *)g_array_set_size(ids, count + 1)->data;
    sonde_track_info group =
        sonde_track_new(source->host, SONDE_TRACK_GROUP, SONDE_NO_NUMBER, "Hosts");
    restored[0] = source->host;
    for (size_t id = 1; id <= count; id++)
        restored[id] = id == root ? source->host : sonde_writer_add_track(source->writer, &group);
    group.parent = sonde_writer_track(source->writer, source->host).parent;
    if (!root)
        sonde_writer_set_track(source->writer, source->host, &group);
    for (size_t id = 1; id <= count; id++) {
        sonde_track_info info = read_track(json_array_get(tracks, id - 1));
        info.parent = id == root ? group.parent : restored[parent_of(tracks, id)];
        sonde_writer_set_track(source->writer, restored[id], &info);
    }
    return ids;
}

static void restore_metadata(json_t *metadata, sonde_source *source)
{
    if (!source->options->keep_secrets && metadata)
        sonde_redact(metadata);
    source->keeps_zero = true;
    source->has_unix_offset = json_is_integer(json_object_get(metadata, SONDE_META_ORIGIN_NS));
    source->unix_offset_ns = int_member(metadata, SONDE_META_ORIGIN_NS, 0);
    source->world_size = int_member(metadata, SONDE_META_WORLD_SIZE, 0);
    const char *name;
    json_t *value;
    json_object_foreach (metadata, name, value) {
        if (g_str_equal(name, SONDE_META_PRODUCER) || g_str_equal(name, SONDE_META_SOURCES))
            json_object_set(source->metadata, name, value);
        else if (!g_str_equal(name, SONDE_META_ORIGIN_NS))
            sonde_writer_set_meta(source->writer, name, json_incref(value));
    }
}

static void restore_problems(json_t *problems, sonde_writer *writer)
{
    const char *cause;
    json_t *problem;
    json_object_foreach (problems, cause, problem) {
        const char *message = json_string_value(json_object_get(problem, "message"));
        int kind = find_name(sonde_problem_kind_names, SONDE_PROBLEM_KIND_COUNT,
                             json_object_get(problem, "kind"));
        sonde_writer_problem(writer, kind, cause, MAX(int_member(problem, "count", 0), 0),
                             message ? message : cause);
    }
}

GArray *sonde_outline_restore(json_t *outline, sonde_source *source, GError **error)
{
    json_t *tracks = json_object_get(outline, "tracks");
    if (int_member(outline, "version", 0) > SONDE_OUTLINE_VERSION) {
        sonde_fail(error, SONDE_ERROR_INPUT, "%s was exported by a newer Sonde; upgrade to read it",
                   source->label);
        return NULL;
    }
    if (!is_forest(tracks)) {
        sonde_fail(error, SONDE_ERROR_INPUT, "%s has a damaged list of tracks; export it again",
                   source->label);
        return NULL;
    }
    restore_metadata(json_object_get(outline, "metadata"), source);
    restore_problems(json_object_get(outline, "problems"), source->writer);
    return restore_tracks(tracks, source);
}

bool sonde_outline_apply(const GArray *tracks, const int64_t tags[SONDE_TAG_COUNT],
                         sonde_event *event)
{
    const uint64_t limits[SONDE_TAG_COUNT] = {tracks->len,        SONDE_TYPE_COUNT,
                                              SONDE_KIND_COUNT,   SONDE_API_COUNT,
                                              SONDE_ACTION_COUNT, 1 << SONDE_FLAG_COUNT};
    for (int i = 0; i < SONDE_TAG_COUNT; i++) {
        if ((uint64_t)tags[i] >= limits[i])
            return false;
    }
    event->track = g_array_index(tracks, sonde_track_id, tags[SONDE_TAG_TRACK]);
    event->type = tags[SONDE_TAG_TYPE];
    event->kind = tags[SONDE_TAG_KIND];
    event->api = tags[SONDE_TAG_API];
    event->action = tags[SONDE_TAG_ACTION];
    event->flags = tags[SONDE_TAG_FLAGS];
    return true;
}
