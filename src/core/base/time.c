#include "core/base/time.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/error.h"

static bool parse_exponent(const char *at, const char *end, long *exponent)
{
    bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    if (at == end)
        return false;
    long value = 0;
    for (; at < end; at++) {
        if (!g_ascii_isdigit(*at))
            return false;
        value = MIN(value * 10 + (*at - '0'), G_MAXINT);
    }
    *exponent = negative ? -value : value;
    return true;
}

bool sonde_parse_scaled(sonde_text number, int shift, int64_t *result)
{
    const char *at = number.data, *end = at + number.length;
    bool negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');

    const char *first = at, *point = NULL;
    for (; at < end && (g_ascii_isdigit(*at) || (*at == '.' && !point)); at++)
        point = *at == '.' ? at : point;
    long exponent = 0;
    if (at - first == (point != NULL))
        return false;
    if (at < end && ((*at != 'e' && *at != 'E') || !parse_exponent(at + 1, end, &exponent)))
        return false;

    long whole_digits = ((point ? point : at) - first) + exponent + shift;
    int64_t value = 0;
    for (const char *digit = first; whole_digits >= 0 && (digit < at || value != 0);) {
        digit += digit == point;
        int next = digit < at ? *digit++ - '0' : 0;
        bool overflow = whole_digits-- == 0 ? __builtin_add_overflow(value, next >= 5, &value)
                                            : __builtin_mul_overflow(value, 10, &value) ||
                                                  __builtin_add_overflow(value, next, &value);
        if (overflow)
            return false;
    }
    *result = negative ? -value : value;
    return true;
}

bool sonde_parse_time(const char *text, int bare_shift, int64_t *ns, GError **error)
{
    static const struct {
        const char *suffix;
        int shift;
    } units[] = {{"ns", 0}, {"us", 3}, {"µs", 3}, {"ms", 6}, {"s", 9}};

    size_t length = strlen(text);
    int shift = bare_shift;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_str_has_suffix(text, units[i].suffix)) {
            length -= strlen(units[i].suffix);
            shift = units[i].shift;
            break;
        }
    }
    g_autofree char *digits = g_strndup(text, length);
    return sonde_parse_scaled(sonde_text_of(g_strchomp(digits)), shift, ns) ||
           sonde_fail(error, SONDE_ERROR_USAGE,
                      "'%s' is not a time; give a number and ns, us, ms or s, such as 1.5ms", text);
}

bool sonde_parse_range(const char *text, sonde_range *range, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "/", 0);
    if (g_strv_length(ends) != 2)
        return sonde_fail(error, SONDE_ERROR_USAGE,
                          "'%s' is not a time range; give [START]/[END], such as 10ms/2s", text);
    *range = SONDE_ALL_TIME;
    if (*g_strstrip(ends[0]) && !sonde_parse_time(ends[0], 0, &range->start_ns, error))
        return false;
    if (*g_strstrip(ends[1]) && !sonde_parse_time(ends[1], 0, &range->end_ns, error))
        return false;
    return range->start_ns < range->end_ns ||
           sonde_fail(error, SONDE_ERROR_USAGE, "the time range '%s' must end after it starts",
                      text);
}

// Three significant digits, in steps of a thousand.
static sonde_short_text format_scaled(int64_t amount, const char *const units[], size_t count)
{
    double value = (double)amount;
    size_t unit = 0;
    for (; unit + 1 < count && fabs(value) >= 999.5; unit++)
        value /= 1000;
    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    sonde_short_text result;
    g_snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

sonde_short_text sonde_format_time(int64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return format_scaled(ns, units, G_N_ELEMENTS(units));
}

sonde_short_text sonde_format_bytes(int64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    return format_scaled(bytes, units, G_N_ELEMENTS(units));
}

sonde_short_text sonde_format_count(int64_t count)
{
    char digits[24];
    int length = g_snprintf(digits, sizeof digits, "%" PRId64, count);
    sonde_short_text result;
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    *out = '\0';
    return result;
}
