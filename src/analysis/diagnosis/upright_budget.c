#include "analysis/diagnosis/upright_budget.h"

#include "analysis/diagnosis/budget.h"
#include "analysis/diagnosis/words.h"

#define MAX_DEVICES 4

enum {
    RANK,
    DEVICE,
    PROCESS,
    WINDOW
};

static sonde_phrase title_of(const sonde_cell *row)
{
    if (row[RANK].type == SONDE_CELL_INT)
        return sonde_phrase_of("Rank %" G_GINT64_FORMAT ", Device %" G_GINT64_FORMAT,
                               row[RANK].integer, row[DEVICE].integer);
    return sonde_phrase_of("Device %" G_GINT64_FORMAT, row[DEVICE].integer);
}

// A part that a narrow screen would hide is left out if it is zero.
static void show_part(const sonde_kept *table, size_t column, int depth, sonde_sink *sink)
{
    const sonde_table_head *head = &table->head;
    const sonde_phrase label = sonde_phrase_of("%*s%s", 2 * depth, "", head->columns[column].title);
    sonde_cell cells[1 + 2 * MAX_DEVICES] = {SONDE_TEXT(label.text)};
    bool matters = depth == 0 || !head->columns[column].detail;
    for (size_t i = 0; i < table->row_count; i++) {
        const sonde_cell *row = sonde_kept_row(table, i);
        cells[1 + 2 * i] = row[column];
        cells[2 + 2 * i] = SONDE_REAL(sonde_percent(row[column].integer, row[WINDOW].integer));
        matters |= row[column].integer > 0;
    }
    if (matters)
        sink->row(sink, cells);
}

void sonde_show_budget_upright(const sonde_kept *table, sonde_sink *sink)
{
    if (table->row_count > MAX_DEVICES) {
        sonde_kept_replay(table, sink);
        return;
    }
    sonde_phrase titles[MAX_DEVICES];
    sonde_column columns[1 + 2 * MAX_DEVICES] = {{"Part", SONDE_COLUMN_TEXT}};
    for (size_t i = 0; i < table->row_count; i++) {
        titles[i] = title_of(sonde_kept_row(table, i));
        columns[1 + 2 * i] = (sonde_column){titles[i].text, SONDE_COLUMN_AMOUNT};
        columns[2 + 2 * i] = (sonde_column){"%", SONDE_COLUMN_AMOUNT, 1};
    }
    const sonde_table_head *old = &table->head;
    const sonde_table_head head = {old->name, old->title, columns, 1 + 2 * table->row_count};
    sink->begin(sink, &head);
    show_part(table, WINDOW, 0, sink);
    for (sonde_part part = 0; part < SONDE_PART_COUNT; part++) {
        show_part(table, old->chart_first + part, 1, sink);
        for (size_t detail = old->chart_first + SONDE_PART_COUNT;
             part == SONDE_PART_HOST_LATE && detail < old->column_count; detail++)
            show_part(table, detail, 2, sink);
    }
    for (size_t total = WINDOW + 1; total < old->chart_first; total++)
        show_part(table, total, 0, sink);
    sink->end(sink);
}
