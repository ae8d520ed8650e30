#include "core/report/chunk.h"

#include "core/report/dictionary.h"

typedef struct {
    sonde_arg field;
    int group;
    sonde_scanner in;
    uint64_t previous;
} column;

// A run of `list_columns`.
typedef struct {
    uint32_t first, count;
} key_list;

typedef struct {
    sonde_chunk *chunk;
    int group_count; // How many groups of arguments are wanted.
    uint32_t *list_of_shape;
    GArray *columns, *lists, *list_columns;
    uint32_t text_count[SONDE_GROUP_COUNT], next_text[SONDE_GROUP_COUNT];
} decoder;

static void clear_decoder(decoder *state)
{
    g_free(state->list_of_shape);
    g_array_unref(state->columns);
    g_array_unref(state->lists);
    g_array_unref(state->list_columns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(decoder, clear_decoder)

static sonde_scanner get_column(sonde_scanner *in)
{
    return sonde_get_part(in, sonde_get_varint(in));
}

static bool get_shapes(decoder *state, sonde_scanner *in, sonde_track_id track, sonde_names *names)
{
    sonde_chunk *chunk = state->chunk;
    uint32_t name_count;
    g_autofree sonde_text *texts = sonde_get_texts(in, &name_count);
    g_autofree uint32_t *ids = g_new0(uint32_t, name_count + 1);
    sonde_names_adopt(names, texts, ids, name_count);

    chunk->shape_count = sonde_get_below(in, chunk->count + 1);
    chunk->shapes = g_new0(sonde_event, chunk->shape_count);
    state->list_of_shape = g_new(uint32_t, chunk->shape_count);
    uint64_t name = 0;
    for (uint32_t i = 0; i < chunk->shape_count; i++) {
        sonde_event *shape = &chunk->shapes[i];
        name += sonde_unzigzag(sonde_get_varint(in));
        if (name >= name_count)
            return false;
        shape->track = track;
        shape->name = texts[name];
        shape->name_id = ids[name];
        shape->category = texts[sonde_get_below(in, name_count)];
        state->list_of_shape[i] = sonde_get_below(in, chunk->shape_count);
        shape->type = sonde_known(sonde_get_varint(in), SONDE_TYPE_COUNT);
        shape->kind = sonde_known(sonde_get_varint(in), SONDE_KIND_COUNT);
        shape->api = sonde_known(sonde_get_varint(in), SONDE_API_COUNT);
        shape->action = sonde_known(sonde_get_varint(in), SONDE_ACTION_COUNT);
        shape->flags = sonde_get_varint(in) % SONDE_BIT(SONDE_FLAG_COUNT);
    }
    return !in->bad;
}

static bool get_rows(sonde_chunk *chunk, sonde_scanner shapes, sonde_scanner *record,
                     const sonde_chunk_head *head)
{
    g_auto(sonde_bytes) times = {0};
    if (!sonde_get_section(record, &times))
        return false;
    sonde_scanner in = sonde_scan(&times);
    sonde_scanner starts = get_column(&in), durations = get_column(&in);
    chunk->shape = g_new(uint16_t, chunk->count);
    chunk->start_ns = g_new(int64_t, chunk->count);
    chunk->duration_ns = g_new(int64_t, chunk->count);
    int64_t start_ns = head->start_ns, end_ns = head->end_ns;
    for (uint32_t row = 0; row < chunk->count; row++) {
        chunk->shape[row] = sonde_get_below(&shapes, chunk->shape_count);
        start_ns += (int64_t)sonde_get_below(&starts, end_ns - start_ns + 1);
        chunk->start_ns[row] = start_ns;
        chunk->duration_ns[row] = (int64_t)sonde_get_below(&durations, end_ns - start_ns + 1);
    }
    return !shapes.bad && !starts.bad && !durations.bad;
}

static bool get_fields(decoder *state, sonde_scanner *in)
{
    for (uint64_t left = sonde_get_below(in, 4 * SONDE_MAX_KEYS); left > 0; left--) {
        sonde_text name = sonde_get_text(in);
        bool is_original = sonde_get_varint(in);
        uint64_t stored_meaning = sonde_get_varint(in);
        sonde_meaning meaning = sonde_known(stored_meaning, SONDE_ARG_COUNT);
        column field = {.field.type = sonde_get_below(in, SONDE_VALUE_COUNT),
                        .group = stored_meaning ? SONDE_GROUP_CANONICAL : SONDE_GROUP_OTHER};
        if (in->bad)
            return false;
        // A meaning from a later release is read as an argument of that name.
        if (field.group < state->group_count)
            field.field.key = is_original || !meaning ? sonde_key_intern(name, meaning) : meaning;
        g_array_append_val(state->columns, field);
    }
    return !in->bad;
}

// Keeps, of each key list, the columns of the wanted groups.
static bool get_key_lists(decoder *state, sonde_scanner *in)
{
    sonde_chunk *chunk = state->chunk;
    const column *columns = (column *)state->columns->data;
    for (uint64_t left = sonde_get_below(in, chunk->shape_count + 1); left > 0; left--) {
        key_list list = {.first = state->list_columns->len};
        for (uint64_t fields = sonde_get_below(in, SONDE_MAX_ARGS + 1); fields > 0; fields--) {
            uint32_t number = sonde_get_below(in, state->columns->len);
            if (in->bad)
                return false;
            if (columns[number].group < state->group_count)
                g_array_append_val(state->list_columns, number);
        }
        list.count = state->list_columns->len - list.first;
        g_array_append_val(state->lists, list);
    }
    chunk->fields = g_new(sonde_arg, state->list_columns->len + 1);
    for (guint i = 0; i < state->list_columns->len; i++)
        chunk->fields[i] = columns[g_array_index(state->list_columns, uint32_t, i)].field;
    for (uint32_t i = 0; i < chunk->shape_count; i++) {
        if (state->list_of_shape[i] >= state->lists->len)
            return false;
        key_list list = g_array_index(state->lists, key_list, state->list_of_shape[i]);
        chunk->shapes[i].args = chunk->fields + list.first;
        chunk->shapes[i].arg_count = list.count;
        chunk->most_args = MAX(chunk->most_args, list.count);
    }
    return !in->bad;
}

static bool get_group(decoder *state, sonde_scanner *record, int group)
{
    sonde_chunk *chunk = state->chunk;
    if (!sonde_get_section(record, &chunk->sections[group]))
        return false;
    sonde_scanner in = sonde_scan(&chunk->sections[group]);
    if (group == SONDE_GROUP_CANONICAL && !(get_fields(state, &in) && get_key_lists(state, &in)))
        return false;
    g_autofree sonde_text *texts = sonde_get_texts(&in, &state->text_count[group]);
    g_array_append_vals(chunk->texts, texts, state->text_count[group]);
    for (guint i = 0; i < state->columns->len; i++) {
        column *field = &g_array_index(state->columns, column, i);
        if (field->group == group)
            field->in = get_column(&in);
    }
    chunk->footprint += chunk->sections[group].size + state->text_count[group] * sizeof *texts;
    return !in.bad;
}

static inline uint64_t get_value(decoder *state, column *from)
{
    uint64_t code = sonde_get_varint(&from->in);
    if (G_LIKELY(from->field.type < SONDE_VALUE_REAL))
        return from->previous += sonde_unzigzag(code);
    if (from->field.type == SONDE_VALUE_REAL)
        return GUINT64_SWAP_LE_BE(code);
    uint32_t *next = &state->next_text[from->group];
    uint64_t number = code ? code - 1 : *next;
    from->in.bad |= number >= state->text_count[from->group];
    *next = MAX(*next, number + 1);
    return number + (from->group == SONDE_GROUP_OTHER ? state->text_count[0] : 0);
}

static bool get_values(decoder *state)
{
    sonde_chunk *chunk = state->chunk;
    size_t total = 0;
    chunk->first_value = g_new(uint32_t, chunk->count);
    for (uint32_t row = 0; row < chunk->count; row++) {
        chunk->first_value[row] = total;
        total += chunk->shapes[chunk->shape[row]].arg_count;
    }
    // Each value takes a byte at least, which bounds what a damaged chunk can ask for.
    if (total > chunk->sections[0].size + chunk->sections[1].size)
        return false;
    uint64_t *value = chunk->values = g_new(uint64_t, total);
    chunk->footprint += total * sizeof *value + chunk->count * sizeof *chunk->first_value;

    column *columns = (column *)state->columns->data;
    const uint32_t *list_columns = (uint32_t *)state->list_columns->data;
    for (uint32_t row = 0; row < chunk->count; row++) {
        const sonde_event *shape = &chunk->shapes[chunk->shape[row]];
        size_t first = shape->args - chunk->fields;
        for (uint32_t i = 0, count = shape->arg_count; i < count; i++)
            *value++ = get_value(state, &columns[list_columns[first + i]]);
    }
    for (guint i = 0; i < state->columns->len; i++) {
        if (columns[i].in.bad)
            return false;
    }
    return true;
}

sonde_chunk *sonde_chunk_load(int fd, const sonde_node *node, sonde_args_wanted wanted,
                              sonde_names *names)
{
    g_auto(sonde_bytes) payload = {0};
    g_auto(sonde_bytes) core = {0};
    sonde_record_type type;
    if (!sonde_record_read(fd, node->events_offset, &type, &payload) || type != SONDE_RECORD_EVENTS)
        return NULL;
    sonde_scanner record = sonde_scan(&payload);
    sonde_chunk_head head;
    sonde_get_bytes(&record, &head, sizeof head);
    if (memcmp(&head, &node->head, sizeof head) != 0 || !sonde_get_section(&record, &core))
        return NULL;

    g_autoptr(sonde_chunk) chunk = g_atomic_rc_box_new0(sonde_chunk);
    chunk->count = head.count;
    chunk->texts = g_array_new(FALSE, FALSE, sizeof(sonde_text));
    g_auto(decoder) state = {
        .chunk = chunk,
        .group_count = wanted == SONDE_ARGS_ALL ? SONDE_GROUP_COUNT : wanted != SONDE_ARGS_NONE,
        .columns = g_array_new(FALSE, FALSE, sizeof(column)),
        .lists = g_array_new(FALSE, FALSE, sizeof(key_list)),
        .list_columns = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    sonde_scanner in = sonde_scan(&core);
    if (!get_shapes(&state, &in, head.track, names) ||
        !get_rows(chunk, get_column(&in), &record, &head))
        return NULL;
    chunk->footprint = sizeof *chunk + chunk->shape_count * sizeof *chunk->shapes +
                       chunk->count * (2 * sizeof(int64_t) + sizeof *chunk->shape);
    for (int group = 0; group < state.group_count; group++) {
        if (!get_group(&state, &record, group))
            return NULL;
    }
    return state.group_count == 0 || get_values(&state) ? g_steal_pointer(&chunk) : NULL;
}

sonde_chunk *sonde_chunk_ref(sonde_chunk *chunk)
{
    return g_atomic_rc_box_acquire(chunk);
}

static void clear_chunk(void *data)
{
    sonde_chunk *chunk = data;
    g_free(chunk->start_ns);
    g_free(chunk->duration_ns);
    g_free(chunk->shape);
    g_free(chunk->shapes);
    g_free(chunk->fields);
    g_free(chunk->first_value);
    g_free(chunk->values);
    g_array_unref(chunk->texts);
    for (int group = 0; group < SONDE_GROUP_COUNT; group++)
        sonde_bytes_clear(&chunk->sections[group]);
}

void sonde_chunk_unref(sonde_chunk *chunk)
{
    if (chunk)
        g_atomic_rc_box_release_full(chunk, clear_chunk);
}
