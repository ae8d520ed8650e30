#include "core/table/layout.h"

#include "core/table/width.h"

enum {
    MIN_NAME_WIDTH = 32,
    GOOD_NAME_WIDTH = 60, // Worth more than the columns that are rarely read.
    MIN_PROSE_WIDTH = 40,
    MAX_FIXED_TEXT_WIDTH = 40, // Longer text is wrapped like prose.
    MAX_BLOCK_ROWS = 4,        // More rows than this are easier to compare with columns hidden.
};

static int widest_word(const char *title)
{
    g_auto(GStrv) words = g_strsplit(title, " ", 0);
    int widest = 1;
    for (char **word = words; *word; word++)
        widest = MAX(widest, sonde_text_width(*word));
    return widest;
}

static int least_width(const sonde_column *column, int content_width, int name_width)
{
    int limit = column->type == SONDE_COLUMN_NAME    ? name_width
                : column->type == SONDE_COLUMN_PROSE ? MIN_PROSE_WIDTH
                : column->type == SONDE_COLUMN_TEXT  ? MAX_FIXED_TEXT_WIDTH
                                                     : content_width;
    return MAX(MIN(content_width, limit), widest_word(column->title));
}

static int total_width(const sonde_table_head *head, const sonde_column_layout *columns)
{
    int total = -SONDE_COLUMN_GAP;
    for (size_t i = 0; i < head->column_count; i++)
        total += columns[i].width ? columns[i].width + SONDE_COLUMN_GAP : 0;
    return total;
}

// What hiding a column would be worth: most for an empty one, and least for what names the row.
static int dispensability(const sonde_column *column, const sonde_column_layout *layout)
{
    return layout->content_width == 0 ? G_MAXINT
           : column->detail           ? column->detail
                                      : -(column->type == SONDE_COLUMN_NAME);
}

// Hides the most dispensable columns, from the right, down to `threshold`. One always stays.
static bool hide_until_fit(const sonde_table_head *head, sonde_column_layout *columns,
                           int screen_width, int threshold)
{
    while (total_width(head, columns) > screen_width) {
        size_t chosen = 0, shown = 0;
        int best = G_MININT;
        for (size_t i = 0; i < head->column_count; i++) {
            if (!columns[i].width)
                continue;
            shown++;
            int worth = dispensability(&head->columns[i], &columns[i]);
            if (worth >= best) {
                best = worth;
                chosen = i;
            }
        }
        if (best < threshold || shown == 1)
            return false;
        columns[chosen].width = 0;
    }
    return true;
}

// Hands out spare cells in turn.
static void widen_contents(const sonde_table_head *head, sonde_column_layout *columns,
                           int screen_width)
{
    int spare = screen_width - total_width(head, columns);
    for (int before = -1; spare > 0 && spare != before;) {
        before = spare;
        for (size_t i = 0; i < head->column_count && spare > 0; i++) {
            int wanted = columns[i].content_width;
            if (head->columns[i].type == SONDE_COLUMN_PROSE)
                wanted = MIN(wanted, SONDE_PROSE_WIDTH);
            if (columns[i].width && columns[i].width < wanted) {
                columns[i].width++;
                spare--;
            }
        }
    }
}

// Only if that puts every title on one line.
static void widen_titles(const sonde_table_head *head, sonde_column_layout *columns,
                         int screen_width)
{
    g_autofree sonde_column_layout *wide = g_memdup2(columns, sizeof *wide * head->column_count);
    for (size_t i = 0; i < head->column_count; i++) {
        if (wide[i].width)
            wide[i].width = MAX(wide[i].width, sonde_text_width(head->columns[i].title));
    }
    if (total_width(head, wide) <= screen_width)
        memcpy(columns, wide, sizeof *wide * head->column_count);
}

static bool has_long_prose(const sonde_table_head *head, const sonde_column_layout *columns)
{
    for (size_t i = 0; i < head->column_count; i++) {
        if (head->columns[i].type == SONDE_COLUMN_PROSE &&
            columns[i].content_width > MIN_PROSE_WIDTH)
            return true;
    }
    return false;
}

bool sonde_lay_out(const sonde_table_head *head, sonde_column_layout *columns, size_t row_count,
                   int screen_width)
{
    bool has_prose = has_long_prose(head, columns);
    if (!screen_width && !has_prose) {
        // A longer cell overflows, so that one huge name does not pad every row.
        for (size_t i = 0; i < head->column_count; i++)
            columns[i].width = MAX(MIN(columns[i].content_width, SONDE_PROSE_WIDTH),
                                   MAX(sonde_text_width(head->columns[i].title), 1));
        return true;
    }
    if (!screen_width)
        screen_width = SONDE_PROSE_WIDTH;
    for (size_t i = 0; i < head->column_count; i++)
        columns[i].width =
            least_width(&head->columns[i], columns[i].content_width, GOOD_NAME_WIDTH);
    hide_until_fit(head, columns, screen_width, SONDE_RARELY_READ);
    for (size_t i = 0; i < head->column_count; i++) {
        if (columns[i].width)
            columns[i].width =
                least_width(&head->columns[i], columns[i].content_width, MIN_NAME_WIDTH);
    }
    if (has_prose && total_width(head, columns) > screen_width)
        return false;
    if (!hide_until_fit(head, columns, screen_width, SONDE_USEFUL) &&
        (row_count <= MAX_BLOCK_ROWS ||
         !hide_until_fit(head, columns, screen_width, SONDE_ESSENTIAL)))
        return false;
    widen_contents(head, columns, screen_width);
    widen_titles(head, columns, screen_width);
    return true;
}
