// Buffered JSON output. Exports run to gigabytes, for which printf and Jansson are too slow.
#pragma once

#include "core/report/event.h"

#define SONDE_OUTPUT_SIZE ((size_t)256 << 10)

typedef struct {
    int fd;
    int failure; // The errno of the first write that failed; later output is dropped.
    size_t used;
    char buffer[SONDE_OUTPUT_SIZE];
} sonde_json_output;

void sonde_json_flush(sonde_json_output *out);
void sonde_json_put_slowly(sonde_json_output *out, const char *bytes, size_t size);

static inline void sonde_json_put(sonde_json_output *out, const char *bytes, size_t size)
{
    if (size > SONDE_OUTPUT_SIZE - out->used) {
        sonde_json_put_slowly(out, bytes, size);
        return;
    }
    memcpy(out->buffer + out->used, bytes, size);
    out->used += size;
}

static inline void sonde_json_put_raw(sonde_json_output *out, const char *text)
{
    sonde_json_put(out, text, strlen(text));
}

void sonde_json_put_int(sonde_json_output *out, int64_t number);
// As exact microseconds.
void sonde_json_put_time(sonde_json_output *out, int64_t time_ns);
void sonde_json_put_string(sonde_json_output *out, sonde_text text);
// In the forms that outline.h gives.
void sonde_json_put_value(sonde_json_output *out, const sonde_arg *arg);
