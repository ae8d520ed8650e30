#include "formats/import/ascend_names.h"

#include <glib.h>

#include "core/base/time.h"

sonde_meaning sonde_ascend_pipe(const char *name)
{
    // Chips with one kind of core leave the prefix out.
    static const struct {
        const char *prefix, *pipe;
        sonde_meaning meaning;
    } pipes[] = {
        {"aic_", "mac", SONDE_ARG_CUBE_MAC},     {"aic_", "scalar", SONDE_ARG_CUBE_SCALAR},
        {"aic_", "mte1", SONDE_ARG_CUBE_MTE1},   {"aic_", "mte2", SONDE_ARG_CUBE_MTE2},
        {"aic_", "mte3", SONDE_ARG_CUBE_MTE3},   {"aic_", "fixpipe", SONDE_ARG_CUBE_FIXPIPE},
        {"aiv_", "vec", SONDE_ARG_VECTOR_VEC},   {"aiv_", "scalar", SONDE_ARG_VECTOR_SCALAR},
        {"aiv_", "mte2", SONDE_ARG_VECTOR_MTE2}, {"aiv_", "mte3", SONDE_ARG_VECTOR_MTE3},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pipes); i++) {
        size_t prefix = strlen(pipes[i].prefix), pipe = strlen(pipes[i].pipe);
        const char *rest =
            g_ascii_strncasecmp(name, pipes[i].prefix, prefix) ? name : name + prefix;
        if (g_ascii_strncasecmp(rest, pipes[i].pipe, pipe) == 0 &&
            (g_ascii_strcasecmp(rest + pipe, "_ratio") == 0 ||
             g_ascii_strcasecmp(rest + pipe, "_exe_ratio") == 0))
            return pipes[i].meaning;
    }
    return SONDE_ARG_NONE;
}

sonde_kind sonde_ascend_task_kind(sonde_text type)
{
    static const struct {
        const char *prefix;
        sonde_kind kind;
    } kinds[] = {
        {"MEMCPY", SONDE_KIND_COPY},   {"MEMSET", SONDE_KIND_MEMSET},
        {"EVENT_", SONDE_KIND_SYNC},   {"NOTIFY_", SONDE_KIND_SYNC},
        {"MEM_WAIT", SONDE_KIND_SYNC}, {"PROFIL", SONDE_KIND_OVERHEAD},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (sonde_text_starts(type, kinds[i].prefix))
            return kinds[i].kind;
    }
    return SONDE_KIND_OTHER;
}

// Takes the text up to the next underscore off `rest`, and any underscores after it.
static sonde_text take_word(sonde_text *rest)
{
    size_t length = 0;
    while (length < rest->length && rest->data[length] != '_')
        length++;
    sonde_text word = {rest->data, length};
    while (length < rest->length && rest->data[length] == '_')
        length++;
    *rest = (sonde_text){rest->data + length, rest->length - length};
    return word;
}

static sonde_text in_lower_case(sonde_text operation)
{
    static const char *const known[] = {"allreduce", "allgather",  "reducescatter", "alltoall",
                                        "alltoallv", "alltoallvc", "batchsendrecv"};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (operation.length == strlen(known[i]) &&
            g_ascii_strncasecmp(operation.data, known[i], operation.length) == 0)
            return sonde_text_of(known[i]);
    }
    return operation;
}

uint32_t sonde_ascend_collective(sonde_text name, sonde_arg args[SONDE_ASCEND_COLLECTIVE_ARGS])
{
    if (!sonde_text_is(take_word(&name), "hcom"))
        return 0;
    args[0] = sonde_arg_text(SONDE_ARG_COLLECTIVE, in_lower_case(take_word(&name)));
    args[1] = sonde_arg_text(SONDE_ARG_COMMUNICATOR, take_word(&name));
    args[2] = sonde_arg_int(SONDE_ARG_SEQUENCE, 0);
    return sonde_parse_scaled(take_word(&name), 0, &args[2].integer) ? 3 : 1;
}

sonde_text sonde_ascend_unquote(sonde_text text)
{
    bool is_quoted = text.length >= 2 && text.data[0] == '"' && text.data[text.length - 1] == '"';
    return is_quoted ? (sonde_text){text.data + 1, text.length - 2} : text;
}
