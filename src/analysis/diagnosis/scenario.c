#include "analysis/diagnosis/scenario.h"

#include "core/base/error.h"

#define MIN_SPEED 0.001
#define BIT(activity) SONDE_BIT(SONDE_DOING_##activity)

const char sonde_scenario_help[] =
    "What-if changes (join several with commas; repeat the option to compare):\n"
    "  NAME=2x                   a kernel, copy or host span twice as fast; * is a wildcard\n"
    "  SUBJECT=2x, SUBJECT=free  for kernels, launches, host, copies, communication, input,\n"
    "                            locks or allocations\n"
    "  copies=async              the host does not wait for copies\n"
    "  copies=overlapped         copies run beside other work\n"
    "  communication=overlapped  collectives run beside other work\n"
    "  input=prefetched          input is always ready, as with enough loaders\n"
    "  input=overlapped          one loader works ahead, on the side";

static const struct {
    const char *name;
    uint32_t activities;
} subjects[] = {
    {"kernels", BIT(KERNEL)},
    {"launches", BIT(LAUNCH) | BIT(QUEUE_GAP) | BIT(SYNC) | BIT(OVERHEAD)},
    {"host", BIT(HOST_CODE) | BIT(PYTHON) | BIT(OPERATOR) | BIT(RUNTIME) | BIT(OVERHEAD)},
    {"copies", BIT(COPY) | BIT(BLOCKING_COPY)},
    {"communication", BIT(COMMUNICATION)},
    {"input", BIT(INPUT) | BIT(IO)},
    {"locks", BIT(LOCK)},
    {"allocations", BIT(ALLOCATION)},
};

static const struct {
    const char *subject, *word;
    sonde_change_type type;
} rearrangements[] = {
    {"copies", "async", SONDE_CHANGE_UNBLOCK},
    {"copies", "overlapped", SONDE_CHANGE_RUN_BEHIND},
    {"communication", "overlapped", SONDE_CHANGE_RUN_BEHIND},
    {"input", "overlapped", SONDE_CHANGE_RUN_AHEAD},
    {"input", "prefetched", SONDE_CHANGE_SCALE},
};

static bool parse_effect(const char *subject, const char *word, sonde_change *change)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rearrangements); i++) {
        if (g_str_equal(subject, rearrangements[i].subject) &&
            g_str_equal(word, rearrangements[i].word)) {
            change->type = rearrangements[i].type;
            return true;
        }
    }
    if (g_str_equal(word, "free"))
        return true;
    char *unit;
    double speed = g_ascii_strtod(word, &unit);
    if (!g_str_equal(unit, "x") || !(speed >= MIN_SPEED))
        return false;
    change->scale = 1 / speed;
    return true;
}

static bool parse_change(const char *text, size_t length, sonde_change *change)
{
    g_autofree char *subject = g_strndup(text, length);
    char *equals = strrchr(subject, '=');
    if (!equals)
        return false;
    *equals = '\0';
    if (!*g_strstrip(subject) || !parse_effect(subject, g_strstrip(equals + 1), change))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
        if (g_str_equal(subject, subjects[i].name))
            change->activities = subjects[i].activities;
    }
    change->name = change->activities ? NULL : g_steal_pointer(&subject);
    return true;
}

static void clear_change(gpointer change)
{
    g_free(((sonde_change *)change)->name);
}

sonde_scenario *sonde_scenario_parse(const char *text, GError **error)
{
    g_autoptr(sonde_scenario) scenario = g_new(sonde_scenario, 1);
    *scenario = (sonde_scenario){g_utf8_make_valid(text, -1),
                                 g_array_new(FALSE, FALSE, sizeof(sonde_change)),
                                 g_array_new(FALSE, TRUE, sizeof(int))};
    g_array_set_clear_func(scenario->changes, clear_change);
    // Kernels' names hold commas, so only one that follows a change divides.
    for (const char *start = scenario->text;;) {
        const char *end = strchrnul(strchrnul(start, '='), ',');
        sonde_change change = {0};
        if (!parse_change(start, end - start, &change)) {
            sonde_fail(error, SONDE_ERROR_USAGE, "--what-if cannot read '%.*s'\n%s",
                       (int)(end - start), start, sonde_scenario_help);
            return NULL;
        }
        g_array_append_val(scenario->changes, change);
        if (!*end)
            return g_steal_pointer(&scenario);
        start = end + 1;
    }
}

void sonde_scenario_free(sonde_scenario *scenario)
{
    if (!scenario)
        return;
    g_free(scenario->text);
    g_array_unref(scenario->changes);
    g_array_unref(scenario->verdicts);
    g_free(scenario);
}

static bool is_word_letter(char letter)
{
    return g_ascii_isalnum(letter) || letter == '_';
}

// "gemm" names "void ns::gemm<float>(int)", and not "sgemm".
static bool names(const char *pattern, const char *name)
{
    for (const char *at = strstr(name, pattern); at; at = strstr(at + 1, pattern)) {
        if ((at == name || !is_word_letter(at[-1])) && !is_word_letter(at[strlen(pattern)]))
            return true;
    }
    return strchr(pattern, '*') && g_pattern_match_simple(pattern, name);
}

sonde_change *sonde_change_of_name(sonde_scenario *scenario, sonde_report *report, uint32_t name_id)
{
    if (name_id == SONDE_UNNAMED)
        return NULL;
    if (name_id >= scenario->verdicts->len)
        g_array_set_size(scenario->verdicts, name_id + 1);
    int *verdict = &g_array_index(scenario->verdicts, int, name_id);
    if (!*verdict) {
        *verdict = -1;
        for (guint i = scenario->changes->len; i-- > 0;) {
            sonde_change *change = &g_array_index(scenario->changes, sonde_change, i);
            if (change->name && names(change->name, sonde_report_name(report, name_id))) {
                change->has_matched = true;
                *verdict = (int)i + 1;
            }
        }
    }
    return *verdict > 0 ? &g_array_index(scenario->changes, sonde_change, *verdict - 1) : NULL;
}
