// JSON that a browser reads without loss: its numbers are doubles, exact only below 2^53.
#pragma once

#include "core/report/reader.h"

// Always text, which the page reads as a BigInt.
json_t *sonde_json_time(int64_t ns);
// A number if that is exact, or else text.
json_t *sonde_json_integer(int64_t value);
// A number if finite, or else text.
json_t *sonde_json_real(double value);
// A copy in which every integer went through sonde_json_integer. NULL gives an empty object.
json_t *sonde_json_exact(json_t *value);
json_t *sonde_json_strings(const char *const strings[], size_t count);

// An event without its arguments.
json_t *sonde_json_event(const sonde_event *event);
