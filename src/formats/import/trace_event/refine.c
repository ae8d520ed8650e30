// The part of an event's meaning that depends on its values.
#include "core/base/time.h"
#include "formats/import/ascend_names.h"
#include "formats/import/device_names.h"
#include "formats/import/trace_event/dialect.h"

// A span's key stays below 2^53, and repeats only after 39 hours.
#define KEY_TIME_BITS 47
#define KEY_THREADS 61
#define DIMENSIONS 3

int64_t sonde_span_key(int64_t thread, int64_t start_ns)
{
    uint64_t time = (uint64_t)start_ns & ((UINT64_C(1) << KEY_TIME_BITS) - 1);
    return (int64_t)(time * KEY_THREADS + (uint64_t)thread % KEY_THREADS);
}

// Reads "[512,1,1]".
static bool add_dimensions(const sonde_arg *list, sonde_meaning first, sonde_event *event,
                           sonde_arg *args)
{
    if (!list || list->type != SONDE_VALUE_JSON)
        return false;
    const char *at = list->text.data, *end = at + list->text.length;
    for (int i = 0; i < DIMENSIONS; i++) {
        if (end - at < 2 || *at != (i ? ',' : '[') || !g_ascii_isdigit(at[1]))
            return false;
        uint64_t size = 0;
        for (at++; at < end && g_ascii_isdigit(*at); at++)
            size = size * 10 + (*at - '0');
        args[event->arg_count + i] = sonde_arg_int(first + i, (int64_t)MIN(size, UINT32_MAX));
    }
    event->arg_count += DIMENSIONS;
    return true;
}

static const sonde_arg *find_key(const sonde_event *event, sonde_key key)
{
    for (uint32_t i = 0; i < event->arg_count; i++) {
        if (event->args[i].key == key)
            return &event->args[i];
    }
    return NULL;
}

// Every kernel comes here, so the keys are looked up once.
static bool add_geometry(sonde_event *event, sonde_arg *args)
{
    static _Thread_local sonde_key grid, block;
    if (!grid) {
        grid = sonde_key_intern(sonde_text_of("grid"), SONDE_ARG_NONE);
        block = sonde_key_intern(sonde_text_of("block"), SONDE_ARG_NONE);
    }
    return add_dimensions(find_key(event, grid), SONDE_ARG_GRID_X, event, args) &&
           add_dimensions(find_key(event, block), SONDE_ARG_BLOCK_X, event, args);
}

static bool add_message_size(sonde_event *event, sonde_arg *args)
{
    const sonde_arg *type = sonde_find_original(event, "dtype");
    type = type ? type : sonde_find_original(event, "data_type");
    int64_t in = sonde_original_int(event, "In msg nelems", sonde_original_int(event, "count", -1));
    int64_t out = sonde_original_int(event, "Out msg nelems", -1), bytes;
    int size = type && type->type == SONDE_VALUE_TEXT ? sonde_element_size(type->text) : 0;
    if (size == 0 || MAX(in, out) < 0 || __builtin_mul_overflow(MAX(in, out), size, &bytes))
        return false;
    args[event->arg_count++] = sonde_arg_int(SONDE_ARG_BYTES, bytes);
    return true;
}

static bool may_be_none(sonde_meaning meaning)
{
    return meaning == SONDE_ARG_CORRELATION || meaning == SONDE_ARG_PEER ||
           meaning == SONDE_ARG_WAIT_STREAM || meaning == SONDE_ARG_WAIT_CORRELATION;
}

// Data frames write 41 as 41.0 in a column that has gaps.
static bool is_whole_real(const sonde_arg *arg)
{
    return arg->type == SONDE_VALUE_REAL && ABS(arg->real) < (double)INT64_MAX &&
           (double)(int64_t)arg->real == arg->real;
}

// A number in quotes stays as it is, and its value is added.
static bool read_numbers(sonde_event *event, sonde_arg *args)
{
    bool is_usual = true;
    for (sonde_arg *arg = args, *end = args + event->arg_count; arg < end; arg++) {
        sonde_meaning meaning = sonde_key_meaning(arg->key);
        if (meaning && is_whole_real(arg)) {
            *arg = sonde_arg_int(arg->key, (int64_t)arg->real);
            is_usual = false;
        }
        if (!may_be_none(meaning) && meaning != SONDE_ARG_BYTES && meaning != SONDE_ARG_OPERATOR_ID)
            continue;
        int64_t number = arg->integer;
        bool is_quoted = arg->type == SONDE_VALUE_TEXT && sonde_parse_scaled(arg->text, 0, &number);
        bool is_none = may_be_none(meaning) && (number == -1 || number == SONDE_ASCEND_NO_ID);
        if (arg->type == SONDE_VALUE_INT && !is_none)
            continue;
        arg->key = sonde_key_with_meaning(arg->key, SONDE_ARG_NONE);
        if (is_quoted && !is_none)
            args[event->arg_count++] = sonde_arg_int(meaning, number);
        is_usual = false;
    }
    return is_usual;
}

bool sonde_refine_event(unsigned refinements, int64_t thread, sonde_event *event, sonde_arg *args)
{
    bool is_usual = true;
    if (refinements & SONDE_REFINE_NUMBERS)
        is_usual &= read_numbers(event, args);
    if (refinements & SONDE_REFINE_GEOMETRY)
        is_usual &= add_geometry(event, args);
    if (refinements & SONDE_REFINE_MESSAGE)
        is_usual &= add_message_size(event, args);
    if (refinements & (SONDE_REFINE_OPERATOR_ID | SONDE_REFINE_CORRELATION))
        args[event->arg_count++] = sonde_arg_int(
            refinements & SONDE_REFINE_OPERATOR_ID ? SONDE_ARG_OPERATOR_ID : SONDE_ARG_CORRELATION,
            sonde_span_key(thread, event->start_ns));
    return is_usual;
}
