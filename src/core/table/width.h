// Measures and wraps valid UTF-8 in terminal cells.
#pragma once

#include <glib.h>

// 2 for CJK and most emoji, 0 for combining marks.
int sonde_letter_width(gunichar letter);
// Of the widest line.
int sonde_text_width(const char *text);

// Lines of at most `width` cells, broken at spaces where there are any. At least one line.
GStrv sonde_text_wrap(const char *text, int width);
