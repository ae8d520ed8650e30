// Reads a CSV table as spreadsheets save it: any common separator, rows above the header, blank
// rows, padded cells, and numbers with a decimal comma or grouped digits.
#pragma once

#include "formats/import/importer.h"

typedef struct {
    const sonde_text *cells; // Trimmed; each ends in NUL.
    size_t count;
    uint64_t line;
    bool is_unterminated; // The file ends within it.
} sonde_sheet_row;

// Returns false to stop reading.
typedef bool (*sonde_sheet_visit)(const sonde_sheet_row *row, void *context, GError **error);

// Visits the rows of `text` that are not blank.
void sonde_sheet_scan(sonde_text text, char separator, sonde_sheet_visit visit, void *context);
// Visits all rows of the source that are not blank.
bool sonde_sheet_read(sonde_source *source, char separator, sonde_sheet_visit visit, void *context,
                      GError **error);

// '.' or ',' if the cell is a number that can only be read with that decimal mark; else 0.
char sonde_sheet_decimal_mark(sonde_text cell);

#define SONDE_SHEET_NUMBER_SIZE 64

// Rewrites a number with a decimal point and without grouping. False if the cell is no number.
bool sonde_sheet_number(sonde_text cell, char decimal_mark, char plain[SONDE_SHEET_NUMBER_SIZE]);
