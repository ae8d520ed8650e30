#include "core/table/render.h"

#include <float.h>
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
    size_t start = out->len + (*number == '-');
    g_string_append(out, number);
    size_t end = grouped ? start + strspn(out->str + start, "0123456789") : start;
    for (; end > start + GROUP_DIGITS; end -= GROUP_DIGITS)
        g_string_insert_c(out, (gssize)(end - GROUP_DIGITS), ',');
}

// Writes `scaled` / 10^`decimals` backwards from `end`. printf took half the time of a long table.
static const char *spell_scaled(int64_t scaled, int decimals, char *end)
{
    uint64_t rest = scaled < 0 ? -(uint64_t)scaled : (uint64_t)scaled;
    *--end = '\0';
    for (int place = 0; rest || place <= decimals; place++, rest /= 10) {
        if (place && place == decimals)
            *--end = '.';
        *--end = (char)('0' + rest % 10);
    }
    if (scaled < 0)
        *--end = '-';
    return end;
}

static const char *spell_real(double value, int decimals, char *buffer, size_t size)
{
    const double exact_limit = 0x1p53;
    decimals = MIN(decimals, MAX_DECIMALS);
    double scaled = value;
    for (int place = 0; place < decimals; place++)
        scaled *= 10;
    if (decimals < 0)
        snprintf(buffer, size, "%.*g", DBL_DIG, value);
    else if (fabs(scaled) >= exact_limit)
        snprintf(buffer, size, "%.*f", decimals, value);
    else
        return spell_scaled(llround(scaled), decimals, buffer + size);
    return buffer;
}

void sonde_cell_format(GString *out, const sonde_column *column, const sonde_cell *cell,
                       bool for_people)
{
    char buffer[DBL_MAX_10_EXP + MAX_DECIMALS + sizeof "-0."];
    bool grouped = for_people && column->type == SONDE_COLUMN_AMOUNT;
    if (cell->type == SONDE_CELL_INT)
        append_number(out, spell_scaled(cell->integer, 0, buffer + sizeof buffer), grouped);
    else if (cell->type == SONDE_CELL_REAL && isfinite(cell->real))
        append_number(out, spell_real(cell->real, column->decimals, buffer, sizeof buffer),
                      grouped);
    else if (cell->type == SONDE_CELL_TEXT && cell->text)
        sonde_text_append_harmless(out, cell->text, column->type == SONDE_COLUMN_PROSE ? "\n" : "");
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
