// Questions about a program's file or process.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

// The file that a shell would run for `name`, given `search_path` (which may be NULL). Caller
// frees.
char *sonde_program_find(const char *name, const char *search_path, GError **error);

// Why the loader would not preload a library into this file, as words that follow "it ", or NULL.
const char *sonde_program_obstacle(const char *path);

// False from the moment that it begins to exit.
bool sonde_program_is_running(int32_t pid);
