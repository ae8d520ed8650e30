#include "core/table/render.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "core/base/error.h"
#include "core/base/time.h"

enum {
    MAX_DECIMALS = 17,
    GROUP_DIGITS = 3
};

static bool is_harmful(gunichar letter)
{
    return g_unichar_iscntrl(letter) || (letter >= 0x2028 && letter <= 0x202e) ||
           (letter >= 0x2066 && letter <= 0x2069);
}

static void spell_out(GString *out, gunichar letter)
{
    if (letter == '\n' || letter == '\t' || letter == '\r')
        g_string_append(out, letter == '\n' ? "\\n" : letter == '\t' ? "\\t" : "\\r");
    else
        g_string_append_printf(out, letter < 0x80 ? "\\x%02x" : "\\u%04x", letter);
}

void sonde_text_append_harmless(GString *out, const char *text, const char *kept)
{
    while (*text) {
        const char *plain = text;
        while (g_ascii_isprint(*text) || (*text && strchr(kept, *text)))
            text++;
        g_string_append_len(out, plain, text - plain);
        if (!*text)
            break;
        gunichar letter = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(letter)) {
            g_string_append_printf(out, "\\x%02x", (guchar)*text++);
            continue;
        }
        if (is_harmful(letter))
            spell_out(out, letter);
        else
            g_string_append_unichar(out, letter);
        text = g_utf8_next_char(text);
    }
}

static void append_number(GString *out, const char *number, bool grouped)
{
    if (*number == '-')
        g_string_append_c(out, *number++);
    size_t digits = grouped ? strspn(number, "0123456789") : 0;
    for (; digits > 0; digits--) {
        g_string_append_c(out, *number++);
        if (digits > 1 && (digits - 1) % GROUP_DIGITS == 0)
            g_string_append_c(out, ',');
    }
    g_string_append(out, number);
}

void sonde_cell_format(GString *out, const sonde_column *column, const sonde_cell *cell,
                       bool for_people)
{
    char number[DBL_MAX_10_EXP + MAX_DECIMALS + sizeof "-0."];
    bool grouped = for_people && column->type == SONDE_COLUMN_AMOUNT;
    if (cell->type == SONDE_CELL_INT) {
        snprintf(number, sizeof number, "%" PRId64, cell->integer);
        append_number(out, number, grouped);
    } else if (cell->type == SONDE_CELL_REAL && isfinite(cell->real)) {
        if (column->decimals < 0)
            snprintf(number, sizeof number, "%.*g", DBL_DIG, cell->real);
        else
            snprintf(number, sizeof number, "%.*f", MIN(column->decimals, MAX_DECIMALS),
                     cell->real);
        append_number(out, number, grouped);
    } else if (cell->type == SONDE_CELL_TEXT && cell->text) {
        sonde_text_append_harmless(out, cell->text, column->type == SONDE_COLUMN_PROSE ? "\n" : "");
    }
}

void sonde_write_out(GString *text, FILE *out)
{
    fwrite(text->str, 1, text->len, out);
    g_string_truncate(text, 0);
}

bool sonde_flush_output(FILE *out, GError **error)
{
    return (fflush(out) == 0 && !ferror(out)) || sonde_fail_errno(error, "cannot write the output");
}

void sonde_ignore_paragraph(sonde_sink *sink, const char *text)
{
}
