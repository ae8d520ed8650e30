// Decides how wide each column of a text table is.
#pragma once

#include "core/table/table.h"

#define SONDE_COLUMN_GAP 2
// Prose is wrapped here even where there is more room, and in files and pipes.
#define SONDE_PROSE_WIDTH 100

typedef struct {
    int content_width; // Of its widest cell; the caller measures it.
    int width;         // 0 hides the column.
} sonde_column_layout;

// Fits the columns into `screen_width` cells, or 0 for no limit. It wraps headers, shortens names,
// wraps prose and hides columns, in that order. False means that each row is better shown as a
// block of its own.
bool sonde_lay_out(const sonde_table_head *head, sonde_column_layout *columns, size_t row_count,
                   int screen_width);
