// What renderers share.
#pragma once

#include "core/table/table.h"

extern const sonde_renderer sonde_text_renderer, sonde_csv_renderer, sonde_json_renderer,
    sonde_html_renderer;

// By name. An unknown name is an error that lists the known ones.
const sonde_renderer *sonde_renderer_find(const char *name, GError **error);

// $COLUMNS for standard output, else the terminal's width, else 0.
int sonde_screen_width(FILE *out);
// The text renderer for a screen of `width` cells; 0 is a pipe or a file, where nothing is cut.
sonde_sink *sonde_text_sink_new(FILE *out, int width);

static inline bool sonde_column_is_number(const sonde_column *column)
{
    return column->type == SONDE_COLUMN_AMOUNT || column->type == SONDE_COLUMN_ID;
}

// A table that is its one column of prose, such as a verdict, reads as paragraphs without headings.
static inline bool sonde_table_is_prose(const sonde_table_head *head)
{
    return head->column_count == 1 && head->columns[0].type == SONDE_COLUMN_PROSE &&
           g_strcmp0(head->title, head->columns[0].title) == 0;
}

// Appends a cell. Amounts get thousands separators `for_people`. Text is made harmless, keeping
// the line breaks of prose. An empty cell, NaN and infinity give nothing.
void sonde_cell_format(GString *out, const sonde_column *column, const sonde_cell *cell,
                       bool for_people);

// Appends text with bad bytes, controls and direction overrides spelled out, as in \x1b. The
// controls in `kept` stay as they are.
void sonde_text_append_harmless(GString *out, const char *text, const char *kept);

// Writes the text and empties it.
void sonde_write_out(GString *text, FILE *out);
// Reports any write to `out` that failed.
bool sonde_flush_output(FILE *out, GError **error);

// For a sink that has no place for prose.
void sonde_ignore_paragraph(sonde_sink *sink, const char *text);
