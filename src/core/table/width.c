#include "core/table/width.h"

#include <stdbool.h>
#include <string.h>

int sonde_letter_width(gunichar letter)
{
    if (letter < 0x80)
        return 1;
    return g_unichar_iszerowidth(letter) ? 0 : g_unichar_iswide(letter) ? 2 : 1;
}

int sonde_text_width(const char *text)
{
    int widest = 0, width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        width = *text == '\n' ? 0 : width + sonde_letter_width(g_utf8_get_char(text));
        widest = MAX(widest, width);
    }
    return widest;
}

// True for the space in "40 %" and "4.43 ms".
static bool binds_unit(const char *space)
{
    const size_t longest_unit = 2;
    return g_ascii_isdigit(space[-1]) && strcspn(space + 1, " \n.,;:)") <= longest_unit;
}

// Takes at least one letter, so that wrapping always ends.
static const char *line_end(const char *line, int width)
{
    const char *at = line, *space = NULL;
    for (int used = 0; *at && *at != '\n'; at = g_utf8_next_char(at)) {
        if (*at == ' ' && at > line && !(space && binds_unit(at)))
            space = at;
        used += sonde_letter_width(g_utf8_get_char(at));
        if (used > width && at > line)
            return space ? space : at;
    }
    return at;
}

GStrv sonde_text_wrap(const char *text, int width)
{
    GPtrArray *lines = g_ptr_array_new();
    do {
        const char *end = line_end(text, width);
        g_ptr_array_add(lines, g_strndup(text, end - text));
        text = end + (*end == '\n' ? 1 : strspn(end, " "));
    } while (*text);
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, FALSE);
}
