#include "serve/http/values.h"

#include <inttypes.h>
#include <math.h>

#define MAX_EXACT ((INT64_C(1) << 53) - 1)

json_t *sonde_json_time(int64_t ns)
{
    return json_sprintf("%" PRId64, ns);
}

json_t *sonde_json_integer(int64_t value)
{
    return value >= -MAX_EXACT && value <= MAX_EXACT ? json_integer(value) : sonde_json_time(value);
}

json_t *sonde_json_real(double value)
{
    return isfinite(value) ? json_real(value) : json_sprintf("%f", value);
}

json_t *sonde_json_exact(json_t *value)
{
    json_t *member;
    if (json_is_integer(value))
        return sonde_json_integer(json_integer_value(value));
    if (json_is_array(value)) {
        json_t *copy = json_array();
        size_t index;
        json_array_foreach (value, index, member)
            json_array_append_new(copy, sonde_json_exact(member));
        return copy;
    }
    if (value && !json_is_object(value))
        return json_copy(value);
    json_t *copy = json_object();
    const char *key;
    json_object_foreach (value, key, member)
        json_object_set_new(copy, key, sonde_json_exact(member));
    return copy;
}

json_t *sonde_json_strings(const char *const strings[], size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, sonde_json_string(strings[i]));
    return array;
}

json_t *sonde_json_event(const sonde_event *event)
{
    json_t *flags = json_array();
    for (int bit = 0; bit < SONDE_FLAG_COUNT; bit++) {
        if (event->flags & SONDE_BIT(bit))
            json_array_append_new(flags, json_string(sonde_flag_names[bit]));
    }
    return json_pack("{sI si so so so so ss ss so}", "id", (json_int_t)event->id, "track",
                     (int)event->track, "start", sonde_json_time(event->start_ns), "duration",
                     sonde_json_time(event->duration_ns), "name",
                     sonde_json_string(event->name.data), "category",
                     sonde_json_string(event->category.data), "type", sonde_type_names[event->type],
                     "kind", sonde_kind_names[event->kind], "flags", flags);
}
