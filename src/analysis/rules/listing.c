#include "analysis/rules/listing.h"

#include "core/base/error.h"
#include "core/base/intervals.h"

#define DEFAULT_ROWS 50

const sonde_parameter sonde_listing_parameters[] = {SONDE_LISTING_PARAMETERS, {0}};

// Cuts `text` at its last `mark`, and returns what followed, or NULL.
static const char *cut_suffix(char *text, char mark)
{
    char *at = strrchr(text, mark);
    if (!at)
        return NULL;
    *at = '\0';
    return at + 1;
}

static bool find_range(sonde_report *report, const char *name, const char *domain, guint64 index,
                       sonde_range *range)
{
    g_autoptr(sonde_cursor) cursor =
        sonde_cursor_new(report, &(sonde_selection){.types = SONDE_BIT(SONDE_SPAN),
                                                    .kinds = SONDE_BIT(SONDE_KIND_RANGE),
                                                    .args = SONDE_ARGS_CANONICAL,
                                                    .ordered = true});
    for (const sonde_event *event; (event = sonde_cursor_next(cursor));) {
        if (sonde_text_is(event->name, name) &&
            (!domain || sonde_text_is(sonde_event_text(event, SONDE_ARG_DOMAIN), domain)) &&
            index-- == 0) {
            *range = (sonde_range){event->start_ns, sonde_event_end(event)};
            return true;
        }
    }
    return false;
}

static bool read_marked_range(const sonde_request *request, sonde_range *range, GError **error)
{
    if (!sonde_request_has(request, "nvtx"))
        return true;
    const char *typed = g_hash_table_lookup(request->parameters, "nvtx");
    // A name may itself hold a slash or an at sign.
    if (find_range(request->report, typed, NULL, 0, range))
        return true;
    g_autofree char *name = g_strdup(typed);
    const char *slash = strrchr(name, '/');
    guint64 index = 0;
    if (slash && g_ascii_string_to_unsigned(slash + 1, 10, 0, G_MAXUINT64, &index, NULL))
        cut_suffix(name, '/');
    const char *domain = cut_suffix(name, '@');
    return find_range(request->report, name, domain, index, range) ||
           sonde_fail(error, SONDE_ERROR_USAGE,
                      "%s:nvtx: the report has no range '%s'; 'sonde stats -r nvtx_sum' lists them",
                      request->name, typed);
}

bool sonde_listing_init(sonde_listing *listing, const sonde_request *request, size_t record_size,
                        GError **error)
{
    *listing = (sonde_listing){.request = request,
                               .rows = DEFAULT_ROWS,
                               .scope = SONDE_ALL_TIME,
                               .filter = request->filter};
    sonde_range *scope = &listing->scope;
    if (!sonde_request_int(request, "rows", &listing->rows, error) ||
        !read_marked_range(request, scope, error) ||
        !sonde_request_time(request, "start", 0, &scope->start_ns, error) ||
        !sonde_request_time(request, "end", 0, &scope->end_ns, error))
        return false;
    if (listing->rows < -1)
        return sonde_fail(error, SONDE_ERROR_USAGE, "%s:rows takes a count, or 0 or -1 for all",
                          request->name);
    if (scope->start_ns > scope->end_ns)
        return sonde_fail(error, SONDE_ERROR_USAGE, "%s: start lies after end", request->name);
    if (listing->rows <= 0)
        listing->rows = INT64_MAX;
    listing->filter.range = sonde_range_intersect(request->filter.range, *scope);
    listing->records =
        sonde_sorter_new(record_size, sizeof(sonde_listed) / sizeof(int64_t), SONDE_SORTER_BUDGET);
    return true;
}

void sonde_listing_clear(sonde_listing *listing)
{
    g_clear_pointer(&listing->records, sonde_sorter_free);
}

void sonde_listing_add(sonde_listing *listing, const sonde_listed *record)
{
    if (record->start_ns >= listing->scope.start_ns && record->start_ns < listing->scope.end_ns)
        sonde_sorter_add(listing->records, record);
}

bool sonde_listing_show(sonde_listing *listing, sonde_table_head head, sonde_row_writer *write_row,
                        sonde_sink *sink, GError **error)
{
    if (!sonde_sorter_rewind(listing->records, error))
        return false;
    head.name = listing->request->name;
    head.title = listing->request->analysis->title;
    sink->begin(sink, &head);
    const sonde_listed *record;
    for (int64_t shown = 0;
         shown < listing->rows && (record = sonde_sorter_next(listing->records));)
        write_row(listing, record, ++shown, sink);
    sink->end(sink);
    return true;
}

bool sonde_skip_request(const sonde_request *request, sonde_sink *sink, const char *reason)
{
    sink->skip(sink, request->name, reason);
    return true;
}

sonde_cell sonde_number_cell(const sonde_report *report, sonde_track_id track)
{
    int64_t number = sonde_report_track(report, track)->info.number;
    return track && number != SONDE_NO_NUMBER ? SONDE_INT(number) : SONDE_EMPTY;
}

sonde_cell sonde_rank_cell(const sonde_report *report, sonde_track_id track)
{
    int32_t rank = sonde_report_track(report, track)->info.rank;
    return track && rank != SONDE_NO_RANK ? SONDE_INT(rank) : SONDE_EMPTY;
}
