// A table as an array of row objects; several as one object keyed by table name. It is written
// row by row, since a tree of millions of rows would not fit in memory.
#include "core/table/render.h"

typedef struct {
    sonde_sink sink;
    FILE *out;
    bool several;
    size_t table_count, row_count;
    const sonde_table_head *head;
    GPtrArray *keys; // Each column's quoted title and colon.
    GString *line;
} json_sink;

static void append_string(GString *out, const char *bytes)
{
    g_autofree char *repaired =
        g_utf8_validate(bytes, -1, NULL) ? NULL : g_utf8_make_valid(bytes, -1);
    g_string_append_c(out, '"');
    for (const char *at = repaired ? repaired : bytes; *at;) {
        const char *plain = at;
        while (g_ascii_isprint(*at) && *at != '"' && *at != '\\')
            at++;
        g_string_append_len(out, plain, at - plain);
        if (!*at)
            break;
        gunichar letter = g_utf8_get_char(at);
        if (letter == '"' || letter == '\\')
            g_string_append_c(out, '\\');
        if (g_unichar_iscntrl(letter))
            g_string_append_printf(out, "\\u%04x", letter);
        else
            g_string_append_unichar(out, letter);
        at = g_utf8_next_char(at);
    }
    g_string_append_c(out, '"');
}

static void open_array(json_sink *self, const char *name)
{
    if (self->several) {
        g_string_append(self->line, self->table_count ? ",\n" : "{\n");
        append_string(self->line, name);
        g_string_append(self->line, ": ");
    }
    g_string_append_c(self->line, '[');
    self->table_count++;
    self->row_count = 0;
}

static void json_begin(sonde_sink *sink, const sonde_table_head *head)
{
    json_sink *self = (json_sink *)sink;
    self->head = head;
    g_ptr_array_set_size(self->keys, 0);
    for (size_t i = 0; i < head->column_count; i++) {
        GString *key = g_string_new(i ? ", " : "");
        append_string(key, head->columns[i].title);
        g_ptr_array_add(self->keys, g_string_free(g_string_append(key, ": "), FALSE));
    }
    open_array(self, head->name);
}

static void json_row(sonde_sink *sink, const sonde_cell *cells)
{
    json_sink *self = (json_sink *)sink;
    GString *line = g_string_append(self->line, self->row_count++ ? ",\n  {" : "\n  {");
    for (size_t i = 0; i < self->head->column_count; i++) {
        size_t before = g_string_append(line, self->keys->pdata[i])->len;
        if (cells[i].type == SONDE_CELL_TEXT && cells[i].text)
            append_string(line, cells[i].text);
        else
            sonde_cell_format(line, &self->head->columns[i], &cells[i], false);
        // A missing value, as Nsight Systems writes it.
        if (line->len == before)
            g_string_append(line, "\"\"");
    }
    sonde_write_out(g_string_append_c(line, '}'), self->out);
}

static void json_end(sonde_sink *sink)
{
    json_sink *self = (json_sink *)sink;
    sonde_write_out(g_string_append(self->line, self->row_count ? "\n]" : "]"), self->out);
}

static void json_skip(sonde_sink *sink, const char *name, const char *reason)
{
    open_array((json_sink *)sink, name);
    json_end(sink);
}

static bool json_close(sonde_sink *sink, GError **error)
{
    json_sink *self = (json_sink *)sink;
    if (self->several)
        fputs(self->table_count ? "\n}\n" : "{}\n", self->out);
    else
        fputs(self->table_count ? "\n" : "[]\n", self->out);
    return sonde_flush_output(self->out, error);
}

static void json_free(sonde_sink *sink)
{
    json_sink *self = (json_sink *)sink;
    g_ptr_array_unref(self->keys);
    g_string_free(self->line, TRUE);
    g_free(self);
}

static sonde_sink *json_open(FILE *out, bool several)
{
    json_sink *self = g_new(json_sink, 1);
    *self = (json_sink){
        .sink = {json_begin, json_row, json_end, json_skip, sonde_ignore_paragraph, json_close,
                 json_free},
        .out = out,
        .several = several,
        .keys = g_ptr_array_new_with_free_func(g_free),
        .line = g_string_new(NULL),
    };
    return &self->sink;
}

const sonde_renderer sonde_json_renderer = {
    .name = "json",
    .extension = "json",
    .help = "An array of row objects, keyed by column title.\n"
            "Several tables are one object, keyed by table name. Numbers are numbers, a missing "
            "value is \"\", and a table that is empty or skipped is [].",
    .open = json_open,
    .file_per_table = true,
    .tables_only = true,
};
