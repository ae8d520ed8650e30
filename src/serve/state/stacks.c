#include "serve/state/stacks.h"

#include <fcntl.h>
#include <unistd.h>

#include "serve/http/values.h"
#include "serve/routes.h"
#include "serve/state/recent.h"
#include "serve/state/stored.h"

#define FORMAT "sonde-multi"
#define SNIFFED_BYTES 256

bool sonde_is_stack_file(const char *path)
{
    // Tools that sort keys, or add a comment, move the format's name out of the head.
    if (g_str_has_suffix(path, "." FORMAT))
        return true;
    // Reading from a pipe would take bytes from the importer.
    int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    char head[SNIFFED_BYTES + 1] = "";
    bool found = read(fd, head, SNIFFED_BYTES) > 0 &&
                 g_regex_match_simple("^\\s*\\{.*\"format\"\\s*:\\s*\"" FORMAT "\"", head,
                                      G_REGEX_RAW | G_REGEX_DOTALL, 0);
    close(fd);
    return found;
}

static bool is_offset(const char *text)
{
    return g_ascii_string_to_signed(text, 10, INT64_MIN / 4, INT64_MAX / 4, NULL, NULL);
}

static bool is_alignment(const char *text)
{
    return g_str_equal(text, "start") || g_str_equal(text, "clock");
}

static int64_t member_report(const json_t *member)
{
    return json_integer_value(json_object_get(member, "report"));
}

static void add_member(json_t *members, int64_t report, const char *offset)
{
    size_t index;
    json_t *member;
    json_array_foreach (members, index, member) {
        if (member_report(member) == report)
            return;
    }
    json_array_append_new(members,
                          json_pack("{sI ss}", "report", (json_int_t)report, "offset", offset));
}

static int64_t add_stack(sonde_session *session, const char *path, const char *align,
                         json_t *members)
{
    json_array_append_new(session->stacks,
                          json_pack("{sI so? ss sO}", "id", (json_int_t)++session->last_id, "path",
                                    path ? sonde_json_string(path) : NULL, "align", align,
                                    "members", members));
    return session->last_id;
}

int64_t sonde_stack_of(sonde_session *session, const GPtrArray *documents)
{
    g_autoptr(json_t) members = json_array();
    for (guint i = 0; i < documents->len; i++)
        add_member(members, ((const sonde_document *)documents->pdata[i])->id, "0");
    return add_stack(session, NULL, "start", members);
}

static bool load_member(sonde_session *session, const char *folder, json_t *entry, json_t *members,
                        GPtrArray *opened)
{
    json_t *names = NULL;
    const char *offset = "0";
    json_unpack(entry, "{so s?s}", "paths", &names, "offset_ns", &offset);
    g_auto(GStrv) paths = sonde_json_to_strv(names);
    if (!paths || !*paths || !is_offset(offset))
        return false;
    for (char **path = paths; *path; path++) {
        g_autofree char *given = *path;
        *path = g_canonicalize_filename(given, folder);
    }
    sonde_document *document = sonde_session_add(session, (const char *const *)paths);
    g_ptr_array_add(opened, sonde_document_ref(document));
    add_member(members, document->id, offset);
    return true;
}

bool sonde_stack_load(sonde_session *session, const char *path, GPtrArray *opened, int64_t *id,
                      GError **error)
{
    g_autoptr(json_t) file = sonde_stored_load(path, FORMAT, error);
    if (!file)
        return false;
    const char *align = "start";
    json_t *reports = NULL;
    if (json_unpack(file, "{s?s so}", "align", &align, "reports", &reports) != 0 ||
        !is_alignment(align) || !json_is_array(reports))
        return sonde_fail(error, SONDE_ERROR_INPUT,
                          "%s needs a list of 'reports', and an 'align' of start or clock", path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(json_t) members = json_array();
    size_t index;
    json_t *entry;
    json_array_foreach (reports, index, entry) {
        if (!load_member(session, folder, entry, members, opened))
            return sonde_fail(error, SONDE_ERROR_INPUT,
                              "%s: report %zu needs 'paths', and 'offset_ns' as text", path,
                              index + 1);
    }
    *id = add_stack(session, path, align, members);
    sonde_recent_add((const char *[]){path, NULL});
    return true;
}

void sonde_stacks_forget(sonde_session *session, int64_t report_id)
{
    size_t index;
    json_t *stack;
    json_array_foreach (session->stacks, index, stack) {
        json_t *members = json_object_get(stack, "members");
        for (size_t i = json_array_size(members); i-- > 0;) {
            if (member_report(json_array_get(members, i)) == report_id)
                json_array_remove(members, i);
        }
    }
}

static json_t *find_stack(sonde_call *call, size_t *index, GError **error)
{
    json_t *stack;
    size_t at;
    json_array_foreach (call->session->stacks, at, stack) {
        *index = at;
        if (json_integer_value(json_object_get(stack, "id")) == call->id)
            return stack;
    }
    sonde_refuse(call, MHD_HTTP_NOT_FOUND, "no such stack", error);
    return NULL;
}

// The body's "align" and "members", checked.
static json_t *read_layout(sonde_call *call, GError **error)
{
    g_autoptr(json_t) body = sonde_call_json(call, error);
    if (!body)
        return NULL;
    const char *align = "start";
    json_t *given = NULL, *member;
    bool valid = json_unpack(body, "{s?s so}", "align", &align, "members", &given) == 0 &&
                 is_alignment(align) && json_is_array(given);
    g_autoptr(json_t) members = json_array();
    size_t index;
    json_array_foreach (given, index, member) {
        const char *offset = json_string_value(json_object_get(member, "offset")) ?: "0";
        valid &= is_offset(offset) && sonde_session_find(call->session, member_report(member));
        add_member(members, member_report(member), offset);
    }
    if (valid)
        return json_pack("{ss sO}", "align", align, "members", members);
    sonde_fail(error, SONDE_ERROR_USAGE,
               "a stack has 'members', each an open 'report' with an 'offset' in nanoseconds, and "
               "an 'align' of start or clock");
    return NULL;
}

bool sonde_post_stack(sonde_call *call, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->session->lock);
    g_autoptr(json_t) layout = read_layout(call, error);
    if (!layout)
        return false;
    int64_t id = add_stack(call->session, NULL, json_string_value(json_object_get(layout, "align")),
                           json_object_get(layout, "members"));
    return sonde_reply_json(call, json_pack("{sI}", "id", (json_int_t)id));
}

bool sonde_put_stack(sonde_call *call, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->session->lock);
    json_t *stack = find_stack(call, &(size_t){0}, error);
    g_autoptr(json_t) layout = stack ? read_layout(call, error) : NULL;
    if (!layout)
        return false;
    json_object_update(stack, layout);
    return sonde_reply_json(call, json_object());
}

bool sonde_delete_stack(sonde_call *call, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->session->lock);
    size_t index;
    if (!find_stack(call, &index, error))
        return false;
    json_array_remove(call->session->stacks, index);
    return sonde_reply_json(call, json_object());
}

// Reports at or below `folder` are named from there, so that the folder can be moved or shared.
static json_t *describe_member(const sonde_session *session, json_t *member, const char *folder)
{
    g_autofree char *prefix = g_strconcat(folder, "/", NULL);
    json_t *paths = json_array();
    for (char **path = sonde_session_find(session, member_report(member))->paths; *path; path++) {
        size_t skipped = g_str_has_prefix(*path, prefix) ? strlen(prefix) : 0;
        json_array_append_new(paths, sonde_json_string(*path + skipped));
    }
    return json_pack("{so sO}", "paths", paths, "offset_ns", json_object_get(member, "offset"));
}

bool sonde_post_stack_file(sonde_call *call, GError **error)
{
    g_autoptr(json_t) body = sonde_call_json(call, error);
    if (!body)
        return false;
    const char *given;
    int overwrite = false;
    if (json_unpack(body, "{ss s?b}", "path", &given, "overwrite", &overwrite) != 0)
        return sonde_fail(error, SONDE_ERROR_USAGE, "give the 'path' to save to");
    g_autofree char *path = g_canonicalize_filename(given, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !(overwrite && sonde_is_stack_file(path)))
        return sonde_refuse(call, MHD_HTTP_CONFLICT, "that file exists; choose another name",
                            error);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->session->lock);
    size_t index;
    json_t *stack = find_stack(call, &index, error), *member;
    if (!stack)
        return false;
    g_autoptr(json_t) content =
        json_pack("{sO s[]}", "align", json_object_get(stack, "align"), "reports");
    json_array_foreach (json_object_get(stack, "members"), index, member)
        json_array_append_new(json_object_get(content, "reports"),
                              describe_member(call->session, member, folder));
    if (!sonde_stored_save(path, FORMAT, content, overwrite, error))
        return false;
    json_object_set_new(stack, "path", sonde_json_string(path));
    sonde_recent_add((const char *[]){path, NULL});
    return sonde_reply_json(call, json_object());
}
