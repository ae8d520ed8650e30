#include "formats/export/trace_event/output.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/base/files.h"

#define NUMBER_SIZE 32
#define MICROSECOND_DECIMALS 3
#define MAX_QUICK_DECIMALS 9
#define MAX_EXACT_DIGITS 1e15

static void write_out(sonde_json_output *out, const char *bytes, size_t size)
{
    if (!out->failure && !sonde_write_all(out->fd, bytes, size))
        out->failure = errno;
}

void sonde_json_flush(sonde_json_output *out)
{
    write_out(out, out->buffer, out->used);
    out->used = 0;
}

void sonde_json_put_slowly(sonde_json_output *out, const char *bytes, size_t size)
{
    sonde_json_flush(out);
    write_out(out, bytes, size);
}

// Writes `number` divided by 10^`decimals`.
static inline void put_decimal(sonde_json_output *out, int64_t number, int decimals)
{
    char text[NUMBER_SIZE], *at = text + sizeof text;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    for (int i = 0; i < decimals; i++, rest /= 10)
        *--at = '0' + rest % 10;
    if (decimals)
        *--at = '.';
    do
        *--at = '0' + rest % 10;
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    sonde_json_put(out, at, text + sizeof text - at);
}

void sonde_json_put_int(sonde_json_output *out, int64_t number)
{
    put_decimal(out, number, 0);
}

void sonde_json_put_time(sonde_json_output *out, int64_t time_ns)
{
    put_decimal(out, time_ns, MICROSECOND_DECIMALS);
}

static bool needs_escape(unsigned char byte)
{
    return byte < ' ' || byte == '"' || byte == '\\';
}

// True if any of eight bytes needs an escape: subtracting borrows only from a byte that is smaller.
static bool word_needs_escape(const char *bytes)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    uint64_t borrows =
        (word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
    return borrows & ~word & ones * 0x80;
}

static void put_escape(sonde_json_output *out, char byte)
{
    static const char plain[] = "\"\\\n\t", letters[] = "\"\\nt";
    const char *known = byte ? strchr(plain, byte) : NULL;
    char text[NUMBER_SIZE];
    if (known)
        sonde_json_put(out, (char[]){'\\', letters[known - plain]}, 2);
    else
        sonde_json_put(out, text, snprintf(text, sizeof text, "\\u%04x", byte));
}

void sonde_json_put_string(sonde_json_output *out, sonde_text text)
{
    sonde_json_put_raw(out, "\"");
    for (size_t at = 0; at < text.length;) {
        size_t start = at;
        while (at + sizeof(uint64_t) <= text.length && !word_needs_escape(text.data + at))
            at += sizeof(uint64_t);
        while (at < text.length && !needs_escape(text.data[at]))
            at++;
        sonde_json_put(out, text.data + start, at - start);
        if (at < text.length)
            put_escape(out, text.data[at++]);
    }
    sonde_json_put_raw(out, "\"");
}

// Most reals were read from a few decimals, and are written so again.
static void put_real(sonde_json_output *out, double real)
{
    double scale = 10;
    for (int decimals = 1; decimals <= MAX_QUICK_DECIMALS && fabs(real) * scale < MAX_EXACT_DIGITS;
         decimals++, scale *= 10) {
        int64_t digits = llrint(real * scale);
        if ((double)digits / scale == real) {
            put_decimal(out, digits, decimals);
            return;
        }
    }
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (isfinite(real))
        sonde_json_put_raw(out, g_ascii_dtostr(text, sizeof text, real));
    else
        sonde_json_put_raw(out, isnan(real) ? "\"nan\"" : real > 0 ? "\"inf\"" : "\"-inf\"");
}

void sonde_json_put_value(sonde_json_output *out, const sonde_arg *arg)
{
    char text[NUMBER_SIZE];
    switch (arg->type) {
    case SONDE_VALUE_BOOL:
        sonde_json_put_raw(out, arg->integer ? "true" : "false");
        break;
    case SONDE_VALUE_INT:
        sonde_json_put_int(out, arg->integer);
        break;
    case SONDE_VALUE_UINT:
        sonde_json_put(out, text, snprintf(text, sizeof text, "%" PRIu64, (uint64_t)arg->integer));
        break;
    case SONDE_VALUE_ADDRESS:
        sonde_json_put(out, text,
                       snprintf(text, sizeof text, "\"0x%" PRIx64 "\"", (uint64_t)arg->integer));
        break;
    case SONDE_VALUE_REAL:
        put_real(out, arg->real);
        break;
    case SONDE_VALUE_TEXT:
        sonde_json_put_string(out, arg->text);
        break;
    case SONDE_VALUE_JSON:
        sonde_json_put(out, arg->text.data, arg->text.length);
        break;
    default:
        sonde_json_put_raw(out, "null");
    }
}
