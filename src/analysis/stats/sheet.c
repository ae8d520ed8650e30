#include "analysis/stats/sheet.h"

typedef struct {
    int64_t weight, second_weight;
    const char *name;
    uint32_t group;
} row_rank;

sonde_sheet sonde_sheet_new(const sonde_request *request, sonde_sheet_shape shape)
{
    size_t key_words = shape.labels + shape.numbers;
    return (sonde_sheet){.request = request,
                         .tally = sonde_tally_new(key_words, shape.series, shape.sums),
                         .labels = sonde_labels_new(request),
                         .label_words = shape.labels,
                         .key_words = key_words};
}

void sonde_sheet_add(sonde_sheet *sheet, const int64_t *key, int64_t value)
{
    sonde_tally_add(sheet->tally, sonde_tally_group(sheet->tally, key), 0, value);
}

void sonde_sheet_clear(sonde_sheet *sheet)
{
    g_clear_pointer(&sheet->tally, sonde_tally_free);
    g_clear_pointer(&sheet->labels, sonde_labels_free);
}

// The order in which groups were met depends on the threads of an import, so it decides nothing.
static int by_rank(const void *first, const void *second, void *context)
{
    const row_rank *a = first, *b = second;
    const sonde_sheet *sheet = context;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    if (a->second_weight != b->second_weight)
        return a->second_weight > b->second_weight ? -1 : 1;
    int order = strcmp(a->name, b->name);
    const int64_t *a_key = sonde_tally_key(sheet->tally, a->group);
    const int64_t *b_key = sonde_tally_key(sheet->tally, b->group);
    for (size_t i = 1; order == 0 && i < sheet->key_words; i++) {
        bool are_labels = i < sheet->label_words;
        order = are_labels ? strcmp(sonde_label_text(sheet->labels, a_key[i]),
                                    sonde_label_text(sheet->labels, b_key[i]))
                           : (a_key[i] > b_key[i]) - (a_key[i] < b_key[i]);
    }
    return order;
}

static GArray *rank_rows(sonde_sheet *sheet, const sonde_sheet_form *form)
{
    uint32_t count = sonde_tally_group_count(sheet->tally);
    GArray *rows = g_array_sized_new(FALSE, FALSE, sizeof(row_rank), count);
    for (uint32_t group = 0; group < count; group++) {
        row_rank row = {
            .weight = form->weight ? form->weight(sheet, group)
                                   : sonde_tally_figures(sheet->tally, group)->total,
            .second_weight = form->second_weight ? form->second_weight(sheet, group) : 0,
            .name = sonde_sheet_label(sheet, group, 0).text,
            .group = group,
        };
        if (row.weight < 0)
            continue;
        sheet->grand_total += (double)row.weight;
        g_array_append_val(rows, row);
    }
    g_array_sort_with_data(rows, by_rank, sheet);
    return rows;
}

bool sonde_sheet_show(sonde_sheet *sheet, const sonde_sheet_form *form, sonde_sink *sink,
                      GError **error)
{
    if (!sonde_tally_finish(sheet->tally, error))
        return false;
    const sonde_request *request = sheet->request;
    g_autoptr(GArray) rows = rank_rows(sheet, form);
    if (rows->len == 0 && form->subject)
        return sonde_skip_for_lack(request, sink, form->subject);
    sonde_table_head head = {request->name, request->analysis->title, form->columns,
                             form->column_count};
    g_autofree sonde_cell *cells = g_new0(sonde_cell, form->column_count);
    sink->begin(sink, &head);
    for (guint i = 0; i < rows->len; i++) {
        form->fill(sheet, g_array_index(rows, row_rank, i).group, cells);
        sink->row(sink, cells);
    }
    sink->end(sink);
    return true;
}

sonde_cell sonde_sheet_label(const sonde_sheet *sheet, uint32_t group, size_t word)
{
    return SONDE_TEXT(sonde_label_text(sheet->labels, sonde_tally_key(sheet->tally, group)[word]));
}

sonde_cell sonde_sheet_share(const sonde_sheet *sheet, int64_t weight)
{
    return SONDE_REAL(sheet->grand_total > 0 ? 100 * (double)weight / sheet->grand_total : 0);
}

sonde_cell *sonde_fill_spread(sonde_cell *cells, const sonde_figures *figures)
{
    bool known = figures->count > 0;
    *cells++ = known ? SONDE_REAL(figures->mean) : SONDE_EMPTY;
    *cells++ = known ? SONDE_REAL(figures->median) : SONDE_EMPTY;
    *cells++ = known ? SONDE_INT(figures->min) : SONDE_EMPTY;
    *cells++ = known ? SONDE_INT(figures->max) : SONDE_EMPTY;
    *cells++ = known ? SONDE_REAL(figures->deviation) : SONDE_EMPTY;
    return cells;
}

sonde_cell *sonde_fill_times(sonde_cell *cells, const sonde_sheet *sheet, uint32_t group)
{
    const sonde_figures *figures = sonde_tally_figures(sheet->tally, group);
    *cells++ = sonde_sheet_share(sheet, figures->total);
    *cells++ = SONDE_INT(figures->total);
    *cells++ = SONDE_INT(figures->count);
    return sonde_fill_spread(cells, figures);
}

void sonde_fill_named_times(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells)
{
    cells = sonde_fill_times(cells, sheet, group);
    for (size_t word = sheet->label_words; word-- > 0;)
        *cells++ = sonde_sheet_label(sheet, group, word);
}

bool sonde_skip_for_lack(const sonde_request *request, sonde_sink *sink, const char *subject)
{
    const sonde_filter *filter = &request->filter;
    bool is_filtered = filter->devices || filter->ranks || filter->range.start_ns != INT64_MIN ||
                       filter->range.end_ns != INT64_MAX;
    g_autofree char *reason =
        g_strdup_printf("the trace has no %s%s.", subject, is_filtered ? " within the filter" : "");
    sink->skip(sink, request->name, reason);
    return true;
}

void sonde_remark(sonde_sink *sink, const char *remark, int64_t count)
{
    if (!count)
        return;
    g_autofree char *text = g_strdup_printf("%s: %s.", remark, sonde_format_count(count).text);
    sink->paragraph(sink, text);
}

sonde_cursor *sonde_spans_of(const sonde_request *request, sonde_side side, uint32_t kinds,
                             sonde_args_wanted args)
{
    return sonde_side_cursor(&request->filter, request->report, side,
                             (sonde_selection){.types = SONDE_BIT(SONDE_SPAN),
                                               .kinds = kinds,
                                               .without_flags = SONDE_FLAG_DUPLICATE,
                                               .args = args});
}

sonde_cell sonde_track_number(const sonde_report *report, sonde_track_id track)
{
    int64_t number = sonde_report_track(report, track)->info.number;
    return track && number != SONDE_NO_NUMBER ? SONDE_INT(number) : SONDE_EMPTY;
}
