// sonde profile: records a program.
#include <signal.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/profile_summary.h"
#include "collect/record/collectors.h"
#include "core/base/error.h"

#define MAX_TIME_NS (INT64_MAX / 4)

enum {
    DEFAULT_THRESHOLD_NS = 1000,
    BARE_NANOSECONDS = 0,
    BARE_SECONDS = 9,
};

// The options as they were typed.
typedef struct {
    char **trace, **variables;
    char *output, *duration, *delay, *threshold, *kill;
    gboolean keep_secrets;
    char *lone_program[2]; // Borrowed.
} typed_options;

static void clear_typed(typed_options *typed)
{
    g_strfreev(typed->trace);
    g_strfreev(typed->variables);
    g_free(typed->output);
    g_free(typed->duration);
    g_free(typed->delay);
    g_free(typed->threshold);
    g_free(typed->kill);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(typed_options, clear_typed)

static char **all_collectors(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const sonde_collector *row = sonde_collectors; row->name; row++) {
        if (row->summary)
            g_strv_builder_add(names, row->name);
    }
    return g_strv_builder_end(names);
}

// Command lines written for the vendors' tools name these.
static bool is_foreign_collector(const char *name)
{
    static const char *const names[] = {"cuda",   "cublas", "cudnn",  "cusolver", "cusparse",
                                        "mpi",    "musa",   "nccl",   "openacc",  "opengl",
                                        "openmp", "ucx",    "vulkan", NULL};
    return g_strv_contains(names, name);
}

static char **choose_collectors(char **lists, GError **error)
{
    g_auto(GStrv) known = all_collectors();
    if (!lists)
        return g_steal_pointer(&known);
    g_autofree char *joined = g_strjoinv(",", lists), *choices = g_strjoinv(", ", known);
    if (g_str_equal(joined, "none"))
        return g_new0(char *, 1);
    g_auto(GStrv) asked = g_strsplit(joined, ",", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **name = known; *name; name++) {
        if (g_strv_contains((const char *const *)asked, *name))
            g_strv_builder_add(builder, *name);
    }
    g_auto(GStrv) chosen = g_strv_builder_end(builder);
    const char *refused = *chosen ? NULL : joined;
    for (char **name = asked; *name && !refused; name++) {
        if (g_strv_contains((const char *const *)known, *name))
            continue;
        if (is_foreign_collector(*name))
            sonde_warn("%s cannot be traced yet; going on without it", *name);
        else
            refused = *name;
    }
    if (!refused)
        return g_steal_pointer(&chosen);
    sonde_fail(error, SONDE_ERROR_USAGE, "cannot trace '%s'; -t takes any of %s, or none alone",
               refused, choices);
    return NULL;
}

// A comma starts a new variable only where NAME= follows, so that -e DEVICES=0,1 works.
static bool starts_variable(const char *text)
{
    size_t length = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.");
    return length > 0 && text[length] == '=';
}

static char **split_variables(char **lists, GError **error)
{
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    for (; lists && *lists; lists++) {
        char *start = *lists;
        if (!starts_variable(start)) {
            sonde_fail(error, SONDE_ERROR_USAGE, "-e takes NAME=VALUE, not '%s'", start);
            return NULL;
        }
        for (char *comma = strchr(start, ','); comma; comma = strchr(comma + 1, ',')) {
            if (starts_variable(comma + 1)) {
                *comma = '\0';
                g_strv_builder_add(variables, start);
                start = comma + 1;
            }
        }
        g_strv_builder_add(variables, start);
    }
    return g_strv_builder_end(variables);
}

static bool parse_time(const char *option, const char *text, int bare_unit, int64_t least_ns,
                       int64_t *ns, GError **error)
{
    if (!text ||
        (sonde_parse_time(text, bare_unit, ns, NULL) && *ns >= least_ns && *ns <= MAX_TIME_NS))
        return true;
    return sonde_fail(error, SONDE_ERROR_USAGE, "%s takes %s (%s), or a time such as 5ms, not '%s'",
                      option, bare_unit == BARE_SECONDS ? "seconds" : "nanoseconds",
                      least_ns ? "more than 0" : "0 or more", text);
}

static bool parse_kill(const char *text, int *signal, GError **error)
{
    static const struct {
        const char *name;
        int number;
    } names[] = {{"none", 0}, {"sigterm", SIGTERM}, {"sigkill", SIGKILL}, {"sigint", SIGINT}};
    if (!text)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_ascii_strcasecmp(text, names[i].name) == 0) {
            *signal = names[i].number;
            return true;
        }
    }
    gint64 number;
    if (!g_ascii_string_to_signed(text, 10, 1, NSIG - 1, &number, NULL))
        return sonde_fail(error, SONDE_ERROR_USAGE,
                          "--kill takes none, sigterm, sigkill, sigint or a number, not '%s'",
                          text);
    *signal = (int)number;
    return true;
}

static void describe_collectors(GOptionContext *context)
{
    g_autoptr(GString) text = g_string_new("What -t can name:\n");
    for (const sonde_collector *row = sonde_collectors; row->name; row++) {
        if (row->summary)
            g_string_append_printf(text, "  %-8s %s\n", row->name, row->summary);
    }
    g_string_append(text, "  none     no API; only processes and their run time\n");
    g_option_context_set_description(context, text->str);
}

// Options of msys for which Sonde has nothing yet. `harmless` is a value that asks for nothing.
static const struct {
    const char *name;
    char letter;
    const char *harmless, *advice;
} unsupported_options[] = {
    {"capture-range", 0, "none", "choose what to record with --delay and --duration"},
    {"capture-range-end", 0, "none", "end the recording with --duration and --kill"},
    {"hotkey-capture", 0, NULL, "choose what to record with --delay and --duration"},
    {"device", 'd', NULL, "leave it out, and every device is recorded"},
    {"gpu-metrics-set", 0, NULL, "leave it out, and all but the metrics is recorded"},
    {"musa-graph-trace", 0, NULL, "leave it out, and all but MUSA is recorded"},
};

static gboolean refuse_option(const char *option, const char *value, void *unused, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(unsupported_options); i++) {
        bool is_meant = option[1] == '-' ? g_str_equal(option + 2, unsupported_options[i].name)
                                         : option[1] == unsupported_options[i].letter;
        if (is_meant && g_strcmp0(value, unsupported_options[i].harmless) != 0)
            return sonde_fail(error, SONDE_ERROR_MISSING, "%s is not supported yet; %s", option,
                              unsupported_options[i].advice);
    }
    return true;
}

static void add_unsupported_options(GOptionContext *context)
{
    GOptionEntry entries[G_N_ELEMENTS(unsupported_options) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(unsupported_options); i++)
        entries[i] =
            (GOptionEntry){unsupported_options[i].name, unsupported_options[i].letter,
                           G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_CALLBACK, (gpointer)refuse_option};
    g_option_context_add_main_entries(context, entries, NULL);
}

static bool is_force_option(const char *argument)
{
    return g_str_equal(argument, "-f") || g_str_equal(argument, "--force-overwrite");
}

static bool parse_command_line(int argc, char **argv, typed_options *typed,
                               sonde_recording_options *options, GError **error)
{
    const GOptionEntry entries[] = {
        {"trace", 't', 0, G_OPTION_ARG_STRING_ARRAY, &typed->trace,
         "What to trace (default: whatever the program uses)", "API,..."},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &typed->output,
         "The report (default: report#.sonde, with the first free number)", "FILE"},
        {"env-var", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &typed->variables,
         "Set variables for the program", "A=B,..."},
        {"delay", 'y', 0, G_OPTION_ARG_STRING, &typed->delay, "Start recording after this time",
         "SECONDS"},
        {"duration", 0, 0, G_OPTION_ARG_STRING, &typed->duration,
         "Record for this long, then end the program", "SECONDS"},
        {"kill", 0, 0, G_OPTION_ARG_STRING, &typed->kill,
         "How --duration ends it: sigterm (default), sigkill, sigint, a number, or none", "SIGNAL"},
        {"osrt-threshold", 0, 0, G_OPTION_ARG_STRING, &typed->threshold,
         "Leave out shorter OS calls (default: 1000; 0 keeps all)", "NS"},
        {"keep-secrets", 0, 0, G_OPTION_ARG_NONE, &typed->keep_secrets,
         "Keep variables and arguments that look like secrets", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("PROGRAM [ARGUMENT...]");
    g_option_context_set_summary(context, "Runs a program, and records it and what it starts.");
    g_option_context_set_strict_posix(context, TRUE);
    g_option_context_add_main_entries(context, entries, NULL);
    sonde_add_force_option(context, 'f', &options->overwrite);
    add_unsupported_options(context);
    describe_collectors(context);
    char *last = argv[argc - 1];
    bool may_be_swallowed = argc > 2 && is_force_option(argv[argc - 2]);
    if (!sonde_parse_options(context, &argc, &argv, error))
        return false;
    // In "--force-overwrite true" with nothing after it, true is the program.
    if (argc == 0 && may_be_swallowed && !g_str_has_prefix(last, "-")) {
        typed->lone_program[argc++] = last;
        argv = typed->lone_program;
        options->overwrite = true;
    }
    options->command = argv;
    options->output = typed->output;
    options->keep_secrets = typed->keep_secrets;
    if (argc == 0)
        return sonde_fail(error, SONDE_ERROR_USAGE,
                          "name a program to record, as in 'sonde profile ./train'");
    return parse_time("--osrt-threshold", typed->threshold, BARE_NANOSECONDS, 0,
                      &options->threshold_ns, error) &&
           parse_time("--delay", typed->delay, BARE_SECONDS, 0, &options->delay_ns, error) &&
           parse_time("--duration", typed->duration, BARE_SECONDS, 1, &options->duration_ns,
                      error) &&
           parse_kill(typed->kill, &options->kill_signal, error);
}

static int run(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_auto(typed_options) typed = {0};
    sonde_recording_options options = {.threshold_ns = DEFAULT_THRESHOLD_NS,
                                       .kill_signal = SIGTERM};
    if (!parse_command_line(argc, argv, &typed, &options, &error))
        return sonde_report_error(error);
    g_auto(GStrv) collectors = options.collectors = choose_collectors(typed.trace, &error);
    if (!collectors)
        return sonde_report_error(error);
    g_auto(GStrv) variables = options.variables = split_variables(typed.variables, &error);
    if (!variables)
        return sonde_report_error(error);

    g_autoptr(sonde_recording) recording = sonde_record(&options, &error);
    if (!recording)
        return sonde_report_error(error);
    sonde_summarise_recording(recording, options.command[0]);
    return recording->status;
}

const sonde_command sonde_profile_command = {"profile", "Run a program and record it", run};
