// CSV as RFC 4180 has it, with text that no spreadsheet takes for a formula.
#include <string.h>

#include "core/table/render.h"

typedef struct {
    sonde_sink sink;
    FILE *out;
    bool several, has_table;
    const sonde_table_head *head;
    GString *line, *field;
} csv_sink;

static bool looks_like_formula(const char *text)
{
    const char *first = text + strspn(text, " \t\n");
    if (!*first || !strchr("=+-@", *first))
        return *text == '\t';
    bool is_negative_number = *first == '-' && !first[1 + strspn(first + 1, "0123456789.")];
    return !is_negative_number;
}

static void append_text(csv_sink *self, const char *text)
{
    GString *field = g_string_truncate(self->field, 0);
    sonde_text_append_harmless(field, text, "\t\n");
    if (looks_like_formula(field->str))
        g_string_prepend_c(field, '\'');
    // Spreadsheets in some locales also split at semicolons and tabs.
    if (!strpbrk(field->str, ",\"\n;\t")) {
        g_string_append_len(self->line, field->str, field->len);
        return;
    }
    g_string_append_c(self->line, '"');
    for (const char *at = field->str; *at; at++) {
        if (*at == '"')
            g_string_append_c(self->line, '"');
        g_string_append_c(self->line, *at);
    }
    g_string_append_c(self->line, '"');
}

static void end_field(csv_sink *self, size_t column)
{
    g_string_append_c(self->line, column + 1 < self->head->column_count ? ',' : '\n');
}

static void csv_begin(sonde_sink *sink, const sonde_table_head *head)
{
    csv_sink *self = (csv_sink *)sink;
    self->head = head;
    if (self->several)
        fprintf(self->out, "%s# %s\n", self->has_table ? "\n" : "", head->name);
    self->has_table = true;
    for (size_t i = 0; i < head->column_count; i++) {
        append_text(self, head->columns[i].title);
        end_field(self, i);
    }
    sonde_write_out(self->line, self->out);
}

static void csv_row(sonde_sink *sink, const sonde_cell *cells)
{
    csv_sink *self = (csv_sink *)sink;
    for (size_t i = 0; i < self->head->column_count; i++) {
        if (cells[i].type == SONDE_CELL_TEXT && cells[i].text)
            append_text(self, cells[i].text);
        else
            sonde_cell_format(self->line, &self->head->columns[i], &cells[i], false);
        end_field(self, i);
    }
    // Readers pass over a blank line.
    if (self->line->len == 1)
        g_string_prepend(self->line, "\"\"");
    sonde_write_out(self->line, self->out);
}

static void csv_end(sonde_sink *sink)
{
    ((csv_sink *)sink)->head = NULL;
}

static void csv_skip(sonde_sink *sink, const char *name, const char *reason)
{
}

static bool csv_close(sonde_sink *sink, GError **error)
{
    return sonde_flush_output(((csv_sink *)sink)->out, error);
}

static void csv_free(sonde_sink *sink)
{
    csv_sink *self = (csv_sink *)sink;
    g_string_free(self->line, TRUE);
    g_string_free(self->field, TRUE);
    g_free(self);
}

static sonde_sink *csv_open(FILE *out, bool several)
{
    csv_sink *self = g_new(csv_sink, 1);
    *self = (csv_sink){
        .sink = {csv_begin, csv_row, csv_end, csv_skip, sonde_ignore_paragraph, csv_close,
                 csv_free},
        .out = out,
        .several = several,
        .line = g_string_new(NULL),
        .field = g_string_new(NULL),
    };
    return &self->sink;
}

const sonde_renderer sonde_csv_renderer = {
    .name = "csv",
    .extension = "csv",
    .help = "Comma-separated values; the default for files.\n"
            "Text that a spreadsheet would run as a formula gets a leading apostrophe. Several "
            "tables on standard output each follow a line '# NAME'.",
    .open = csv_open,
    .file_per_table = true,
    .tables_only = true,
};
