#include "serve/timeline/event_filter.h"

const char *const sonde_event_filter_parameters[] = {
    "text",      "name",      "kind",         "category",     "regex", "case",
    "min_start", "max_start", "min_duration", "max_duration", NULL};

// What a name or category has matched, so that a pattern runs once for each distinct one.
enum {
    TRIED = 1 << 0,
    MATCHES_COLUMN = 1 << 1,
    MATCHES_TEXT = 1 << 2,
};

struct sonde_event_filter {
    GRegex *name, *category;
    GRegex *text; // In the name, the kind or the category.
    uint32_t kinds, kinds_with_text;
    int64_t min_start_ns, max_start_ns, min_duration_ns, max_duration_ns;
    GArray *names;          // Marks by name id.
    GHashTable *categories; // Marks by address.
};

static bool compile(const sonde_call *call, const char *parameter, GRegex **pattern, GError **error)
{
    const char *given = sonde_call_text(call, parameter);
    if (!given || !*given)
        return true;
    if (!g_utf8_validate(given, -1, NULL))
        return sonde_fail(error, SONDE_ERROR_USAGE, "'%s' is not UTF-8", parameter);
    g_autofree char *escaped = g_regex_escape_string(given, -1);
    g_autoptr(GError) cause = NULL;
    *pattern = g_regex_new(sonde_call_flag(call, "regex") ? given : escaped,
                           sonde_call_flag(call, "case") ? 0 : G_REGEX_CASELESS, 0, &cause);
    return *pattern || sonde_fail(error, SONDE_ERROR_USAGE, "%s", cause->message);
}

static bool matches(const GRegex *pattern, const char *text)
{
    return !pattern || g_regex_match(pattern, text, 0, NULL);
}

static uint32_t matching_kinds(const GRegex *pattern)
{
    uint32_t kinds = 0;
    for (int kind = 0; kind < SONDE_KIND_COUNT; kind++)
        kinds |= matches(pattern, sonde_kind_names[kind]) ? SONDE_BIT(kind) : 0;
    return kinds;
}

static bool read_bounds(const sonde_call *call, const char *low, int64_t *least, const char *high,
                        int64_t *most, GError **error)
{
    *least = INT64_MIN;
    *most = INT64_MAX;
    return sonde_call_int(call, low, INT64_MIN, INT64_MAX, least, error) &&
           sonde_call_int(call, high, INT64_MIN, INT64_MAX, most, error);
}

sonde_event_filter *sonde_event_filter_new(const sonde_call *call, GError **error)
{
    g_autoptr(sonde_event_filter) filter = g_new0(sonde_event_filter, 1);
    filter->names = g_array_new(FALSE, TRUE, 1);
    filter->categories = g_hash_table_new(NULL, NULL);
    g_autoptr(GRegex) kind = NULL;
    if (!compile(call, "text", &filter->text, error) ||
        !compile(call, "name", &filter->name, error) || !compile(call, "kind", &kind, error) ||
        !compile(call, "category", &filter->category, error) ||
        !read_bounds(call, "min_start", &filter->min_start_ns, "max_start", &filter->max_start_ns,
                     error) ||
        !read_bounds(call, "min_duration", &filter->min_duration_ns, "max_duration",
                     &filter->max_duration_ns, error))
        return NULL;
    filter->kinds = matching_kinds(kind);
    filter->kinds_with_text = matching_kinds(filter->text);
    return g_steal_pointer(&filter);
}

void sonde_event_filter_free(sonde_event_filter *filter)
{
    if (!filter)
        return;
    g_clear_pointer(&filter->name, g_regex_unref);
    g_clear_pointer(&filter->category, g_regex_unref);
    g_clear_pointer(&filter->text, g_regex_unref);
    g_array_unref(filter->names);
    g_hash_table_unref(filter->categories);
    g_free(filter);
}

static uint8_t try_patterns(const GRegex *column, const GRegex *anywhere, const char *text)
{
    return TRIED | (matches(column, text) ? MATCHES_COLUMN : 0) |
           (matches(anywhere, text) ? MATCHES_TEXT : 0);
}

static uint8_t marks_of_name(sonde_event_filter *filter, const sonde_event *event)
{
    if (event->name_id >= filter->names->len)
        g_array_set_size(filter->names, event->name_id + 1);
    uint8_t *marks = &g_array_index(filter->names, uint8_t, event->name_id);
    if (!*marks)
        *marks = try_patterns(filter->name, filter->text, event->name.data);
    return *marks;
}

static uint8_t marks_of_category(sonde_event_filter *filter, const char *category)
{
    if (!filter->category && !filter->text)
        return MATCHES_COLUMN | MATCHES_TEXT;
    uint8_t marks = GPOINTER_TO_UINT(g_hash_table_lookup(filter->categories, category));
    if (!marks) {
        marks = try_patterns(filter->category, filter->text, category);
        g_hash_table_insert(filter->categories, (void *)category, GUINT_TO_POINTER(marks));
    }
    return marks;
}

bool sonde_event_filter_keeps(sonde_event_filter *filter, const sonde_event *event)
{
    if (event->start_ns < filter->min_start_ns || event->start_ns > filter->max_start_ns ||
        event->duration_ns < filter->min_duration_ns ||
        event->duration_ns > filter->max_duration_ns || !(filter->kinds & SONDE_BIT(event->kind)))
        return false;
    uint8_t name = marks_of_name(filter, event);
    uint8_t category = marks_of_category(filter, event->category.data);
    return (name & category & MATCHES_COLUMN) &&
           (((name | category) & MATCHES_TEXT) ||
            (filter->kinds_with_text & SONDE_BIT(event->kind)));
}
