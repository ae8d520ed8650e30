// A chunk, decoded. It has the times and kinds of the file; its track's are applied by the caller.
#pragma once

#include "core/report/format.h"
#include "core/report/names.h"
#include "core/report/reader.h"

// Reference-counted, and never changed after loading.
typedef struct {
    uint32_t count, shape_count, most_args;
    int64_t *start_ns, *duration_ns;
    uint16_t *shape;
    sonde_event *shapes; // Each with keys and types in `args`, but no times or values.
    sonde_arg *fields;
    uint32_t *first_value;
    uint64_t *values;
    GArray *texts;                           // Of sonde_text, group after group.
    sonde_bytes sections[SONDE_GROUP_COUNT]; // What the texts point into.
    size_t footprint;
} sonde_chunk;

// NULL if it is damaged.
sonde_chunk *sonde_chunk_load(int fd, const sonde_node *node, sonde_args_wanted wanted,
                              sonde_names *names);
sonde_chunk *sonde_chunk_ref(sonde_chunk *chunk);
void sonde_chunk_unref(sonde_chunk *chunk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_chunk, sonde_chunk_unref)

// `args` has room for `most_args`.
static inline void sonde_chunk_event(const sonde_chunk *chunk, uint32_t row, sonde_event *event,
                                     sonde_arg *args)
{
    const sonde_event *shape = &chunk->shapes[chunk->shape[row]];
    *event = *shape;
    event->start_ns = chunk->start_ns[row];
    event->duration_ns = chunk->duration_ns[row];
    event->args = args;
    for (uint32_t i = 0; i < shape->arg_count; i++) {
        uint64_t value = chunk->values[chunk->first_value[row] + i];
        args[i].key = shape->args[i].key;
        args[i].type = shape->args[i].type;
        if (sonde_value_is_text(args[i].type))
            args[i].text = g_array_index(chunk->texts, sonde_text, value);
        else
            args[i].integer = (int64_t)value;
    }
}
