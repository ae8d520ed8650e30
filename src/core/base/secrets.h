// Reports get shared, so values that look like credentials are left out of them.
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define SONDE_REDACTED "<redacted>"

// Judges by the name (API_TOKEN, --password) and by the value's form (a URL with a password).
bool sonde_looks_secret(const char *name, const char *value);

// Replaces secrets at any depth: members of objects, and NAME=VALUE or --name VALUE in arrays.
void sonde_redact(json_t *value);
