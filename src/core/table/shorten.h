// Shortens names that are shown together, keeping the parts that tell them apart.
#pragma once

#include <glib.h>

// Replaces each of the valid UTF-8 `names` that is wider than `width` cells, freeing the old text.
// A C++ name first loses its return type, namespaces and parameters; then "…" marks each cut.
void sonde_shorten_names(char **names, size_t count, int width);
