#include "formats/import/json/layouts.h"

// More alternatives than this take longer to compare than to parse.
#define MAX_ALTERNATIVES 24

// The glue in the list at `*slot` that equals `wanted`, added if need be; NULL if there is no room.
static sonde_json_glue *find_glue(sonde_json_layouts *layouts, sonde_json_glue **slot,
                                  sonde_json_glue wanted, const char *at, const char *end)
{
    size_t length = end - at;
    int alternatives = 0;
    for (; *slot; slot = &(*slot)->other, alternatives++) {
        if ((*slot)->type_before == wanted.type_before && (*slot)->length == length &&
            memcmp((*slot)->text, at, length) == 0)
            return *slot;
    }
    if (length > SONDE_MAX_GLUE || alternatives == MAX_ALTERNATIVES ||
        layouts->count == G_N_ELEMENTS(layouts->glues))
        return NULL;
    wanted.length = length;
    memcpy(wanted.text, at, length);
    memset(wanted.mask, 0xff, MIN(length, SONDE_QUICK_GLUE));
    layouts->glues[layouts->count] = wanted;
    return *slot = &layouts->glues[layouts->count++];
}

// Where the value starts, or NULL if its key was rewritten.
static const char *value_after(sonde_text key, const char *at, const char *end)
{
    if ((uintptr_t)key.data < (uintptr_t)at || (uintptr_t)key.data > (uintptr_t)end)
        return NULL;
    const char *value = key.data + key.length + 1;
    while (*value == ':' || sonde_json_is_space(*value))
        value++;
    return value;
}

void sonde_json_learn_layout(sonde_json_layouts *layouts, const sonde_json_text *text,
                             const char *at, const char *end, const sonde_json_member *members,
                             size_t count)
{
    if (count > SONDE_JSON_LAYOUT_MEMBERS || layouts->count == G_N_ELEMENTS(layouts->glues))
        return;
    sonde_json_glue **slot = &layouts->first, wanted = {0};
    const sonde_json_member *args = NULL;
    for (const sonde_json_member *member = members; member < members + count; member++) {
        if (member->type == SONDE_JSON_ARGS && !args) {
            args = member;
            wanted.opens_args = true;
            continue;
        }
        const char *value = value_after(member->key, at, end);
        if (!value || sonde_text_is(member->key, "args"))
            return;
        wanted.key_offset = member->key.data - at;
        wanted.key_length = member->key.length;
        sonde_json_glue *glue = find_glue(layouts, slot, wanted, at, value);
        if (!glue)
            return;
        slot = &glue->next;
        wanted = (sonde_json_glue){.type_before = member->type};
        at = sonde_json_scan_value(text, value, &(sonde_json_member){0});
    }
    wanted.layout = layouts->count + 1;
    wanted.args_index = args ? args - members : SONDE_JSON_LAYOUT_MEMBERS;
    wanted.args_count = args ? args->digits : 0;
    find_glue(layouts, slot, wanted, at, end);
}
