#include "formats/import/ascend_csv/sheet.h"

#include <csv.h>
#include <inttypes.h>

#include "core/base/error.h"

#define READ_BYTES ((size_t)256 << 10)
#define MAX_ROW_BYTES ((size_t)16 << 20)
#define MAX_CELLS 16384
#define DIGITS_PER_GROUP 3

typedef struct {
    struct csv_parser parser;
    sonde_sheet_visit visit;
    void *context;
    GError **error;
    GString *text; // The row's cells, each ended by NUL.
    GArray *cells; // sonde_text; `data` is set when the row ends.
    uint64_t line;
    size_t row_bytes;
    bool is_at_start, is_at_end, has_stopped;
} reader;

static sonde_text trim(sonde_text text)
{
    static const char no_break_space[] = "\xc2\xa0";
    for (size_t before = text.length + 1; text.length < before;) {
        before = text.length;
        size_t lead = sonde_text_starts(text, no_break_space)        ? 2
                      : text.length && g_ascii_isspace(text.data[0]) ? 1
                                                                     : 0;
        text = (sonde_text){text.data + lead, text.length - lead};
        if (text.length >= 2 && memcmp(text.data + text.length - 2, no_break_space, 2) == 0)
            text.length -= 2;
        else if (text.length &&
                 (!text.data[text.length - 1] || g_ascii_isspace(text.data[text.length - 1])))
            text.length--;
    }
    return text;
}

static void take_cell(void *data, size_t size, void *context)
{
    reader *self = context;
    if (self->cells->len == MAX_CELLS)
        return;
    sonde_text cell = trim((sonde_text){size ? data : "", size});
    g_string_append_c(g_string_append_len(self->text, cell.data, cell.length), '\0');
    g_array_append_val(self->cells, cell);
}

static void take_row(int terminator, void *context)
{
    reader *self = context;
    sonde_text *cells = (sonde_text *)self->cells->data;
    const char *at = self->text->str;
    for (guint i = 0; i < self->cells->len; at += cells[i++].length + 1)
        cells[i].data = at;
    sonde_sheet_row row = {cells, self->cells->len, self->line, self->is_at_end};
    bool is_blank = self->text->len == row.count;
    if (!is_blank && !self->has_stopped)
        self->has_stopped = !self->visit(&row, self->context, self->error);
    g_string_truncate(self->text, 0);
    g_array_set_size(self->cells, 0);
    self->row_bytes = 0;
}

static void start(reader *self, char separator)
{
    csv_init(&self->parser, 0);
    csv_set_delim(&self->parser, separator);
    // The default grows a long cell by 128 bytes at a time.
    csv_set_blk_size(&self->parser, READ_BYTES);
    self->text = g_string_new("");
    self->cells = g_array_new(false, false, sizeof(sonde_text));
    self->line = 1;
    self->is_at_start = true;
}

static void finish(reader *self)
{
    csv_free(&self->parser);
    g_string_free(self->text, true);
    g_array_unref(self->cells);
}

// A line at a time, because libcsv does not count lines.
static void feed(reader *self, sonde_text text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t at = self->is_at_start && sonde_text_starts(text, byte_order_mark) ? 3 : 0;
    self->is_at_start = false;
    while (at < text.length && !self->has_stopped) {
        const char *newline = memchr(text.data + at, '\n', text.length - at);
        size_t length = newline ? (size_t)(newline + 1 - text.data) - at : text.length - at;
        self->row_bytes += length;
        csv_parse(&self->parser, text.data + at, length, take_cell, take_row, self);
        self->line += newline != NULL;
        at += length;
    }
}

void sonde_sheet_scan(sonde_text text, char separator, sonde_sheet_visit visit, void *context)
{
    reader self = {.visit = visit, .context = context};
    start(&self, separator);
    feed(&self, text);
    self.is_at_end = true;
    csv_fini(&self.parser, take_cell, take_row, &self);
    finish(&self);
}

bool sonde_sheet_read(sonde_source *source, char separator, sonde_sheet_visit visit, void *context,
                      GError **error)
{
    reader self = {.visit = visit, .context = context, .error = error};
    g_autofree char *buffer = g_malloc(READ_BYTES);
    start(&self, separator);
    gssize size = 0;
    while (!self.has_stopped &&
           (size = sonde_input_read(source->input, buffer, READ_BYTES, error)) > 0) {
        feed(&self, (sonde_text){buffer, size});
        if (!self.has_stopped && self.row_bytes > MAX_ROW_BYTES)
            self.has_stopped = !sonde_fail(error, SONDE_ERROR_LIMIT,
                                           "%s has a row of more than 16 MiB before line %" PRIu64
                                           "; look for a quote that is not closed",
                                           source->label, self.line);
    }
    self.has_stopped |= size < 0;
    self.is_at_end = true;
    csv_fini(&self.parser, take_cell, take_row, &self);
    finish(&self);
    return !self.has_stopped;
}

// The length of the mark between groups of digits that `at` starts with, or 0.
static size_t group_mark(const char *at, char decimal_mark)
{
    static const char *const marks[] = {".",           ",", " ", "'", "\xc2\xa0", "\xe2\x80\xaf",
                                        "\xe2\x80\x99"};
    for (size_t i = 0; *at && *at != decimal_mark && i < G_N_ELEMENTS(marks); i++) {
        if (g_str_has_prefix(at, marks[i]))
            return strlen(marks[i]);
    }
    return 0;
}

static size_t copy_digits(const char **from, char **to)
{
    size_t count = 0;
    for (; g_ascii_isdigit(**from); count++)
        *(*to)++ = *(*from)++;
    return count;
}

bool sonde_sheet_number(sonde_text cell, char decimal_mark, char plain[SONDE_SHEET_NUMBER_SIZE])
{
    if (cell.length >= SONDE_SHEET_NUMBER_SIZE)
        return false;
    // A leading apostrophe keeps a spreadsheet from rounding the number.
    const char *at = cell.data + (cell.data[0] == '\'');
    char *out = plain;
    if (*at == '-' || *at == '+')
        *out++ = *at++;
    bool may_group = *at != '0';
    size_t digits = copy_digits(&at, &out);
    may_group &= digits > 0 && digits <= DIGITS_PER_GROUP;
    for (size_t mark; may_group && (mark = group_mark(at, decimal_mark));) {
        at += mark;
        if (copy_digits(&at, &out) != DIGITS_PER_GROUP)
            return false;
    }
    if (*at == decimal_mark) {
        at++;
        *out++ = '.';
        digits += copy_digits(&at, &out);
    }
    if (*at == 'e' || *at == 'E') {
        *out++ = *at++;
        if (*at == '-' || *at == '+')
            *out++ = *at++;
        if (!copy_digits(&at, &out))
            return false;
    }
    *out = '\0';
    return digits > 0 && at == cell.data + cell.length;
}

char sonde_sheet_decimal_mark(sonde_text cell)
{
    char plain[SONDE_SHEET_NUMBER_SIZE];
    bool with_point = sonde_sheet_number(cell, '.', plain);
    bool with_comma = sonde_sheet_number(cell, ',', plain);
    return with_point == with_comma ? 0 : with_point ? '.' : ',';
}
