#include "core/report/metadata.h"

const char *const sonde_problem_kind_names[] = {"warning", "repaired", "lost", "incomplete"};

json_t *sonde_json_string(const char *bytes)
{
    g_autofree char *valid = g_utf8_make_valid(bytes ? bytes : "", -1);
    return json_string_nocheck(valid);
}

void sonde_problems_add(json_t *problems, sonde_problem_kind kind, const char *cause,
                        uint64_t count, const char *message)
{
    json_t *problem = json_object_get(problems, cause);
    if (!json_is_object(problem)) {
        problem = json_pack("{ssso}", "kind", sonde_problem_kind_names[kind], "message",
                            sonde_json_string(message));
        if (json_object_set_new(problems, cause, problem) != 0)
            return;
    }
    uint64_t total = MIN(count, INT64_MAX) + json_integer_value(json_object_get(problem, "count"));
    json_object_set_new(problem, "count", json_integer((json_int_t)MIN(total, INT64_MAX)));
}
