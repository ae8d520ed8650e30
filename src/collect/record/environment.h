// The variables that get the guest libraries into a program.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Adds them to `*environment` for the named collectors. `session` is the value of SONDE_SESSION.
bool sonde_environment_inject(char ***environment, char *const *collectors, const char *session,
                              GError **error);
