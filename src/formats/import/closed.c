#include "formats/import/closed.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/files.h"

#define MAX_WORDS 8
#define QUOTED_LOG_SIZE 600
#define STC_FOLDER "stc-prof.data"

struct sonde_closed_format {
    const char *description;
    // A word that ends in %i or %o gets the input or the output there.
    const char *command[MAX_WORDS];
    // NULL if the exporter writes into the input folder.
    const char *output_name;
    // It reads STC_FOLDER in its working folder, and prints the trace.
    bool prints;
};

static const sonde_closed_format nsys = {
    "an Nsight Systems report",
    {"nsys", "export", "--type", "sqlite", "--output", "%o", "%i"},
    "report.sqlite"};
static const sonde_closed_format msys = {
    "a Moore Perf System report",
    {"msys", "export", "--type", "json", "--output", "%o", "%i"},
    "report.json"};
static const sonde_closed_format msprof = {"a raw Ascend recording",
                                           {"msprof", "--export=on", "--output=%i"}};
static const sonde_closed_format stc_prof = {
    "a raw stc-prof recording", {"stc-prof", "dump"}, "trace.json", true};

// Only the first has a known signature. The names count when no importer knows the content.
const sonde_closed_format *sonde_closed_file(const char *path, sonde_text head)
{
    if (sonde_text_starts(head, "NVIDIA Tegra Profiler Report") ||
        g_str_has_suffix(path, ".nsys-rep") || g_str_has_suffix(path, ".qdrep"))
        return &nsys;
    return g_str_has_suffix(path, ".msys-rep") ? &msys : NULL;
}

static bool holds(const char *folder, const char *name, const char *inner)
{
    g_autofree char *path = g_build_filename(folder, name, inner, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

const sonde_closed_format *sonde_closed_folder(const char *path)
{
    g_autofree char *base = g_path_get_basename(path);
    if (g_str_equal(base, STC_FOLDER))
        return &stc_prof;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (g_str_has_prefix(name, "stc-addition-"))
            return &stc_prof;
        if ((g_str_equal(name, "host") || g_str_has_prefix(name, "device_")) &&
            (g_str_has_prefix(base, "PROF_") || holds(path, name, "data")))
            return &msprof;
    }
    return NULL;
}

static GStrv fill_in(const sonde_closed_format *format, const char *input, const char *output)
{
    GStrv words = g_new0(char *, MAX_WORDS + 1);
    for (size_t i = 0; i < MAX_WORDS && format->command[i]; i++) {
        const char *word = format->command[i], *slot = strchr(word, '%');
        words[i] = slot ? g_strdup_printf("%.*s%s", (int)(slot - word), word,
                                          slot[1] == 'i' ? input : output)
                        : g_strdup(word);
    }
    return words;
}

static char *command_to_show(const sonde_closed_format *format, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *quoted = g_shell_quote(format->prints ? parent : path);
    g_auto(GStrv) words = fill_in(format, quoted, format->output_name);
    g_autofree char *line = g_strjoinv(" ", words);
    return format->prints ? g_strdup_printf("cd %s && %s >%s", quoted, line, format->output_name)
                          : g_steal_pointer(&line);
}

static bool fail_with_log(const sonde_closed_format *format, const char *path, int log,
                          GError **error)
{
    char tail[QUOTED_LOG_SIZE + 1] = "";
    off_t size = MAX(lseek(log, 0, SEEK_END), 0), start = MAX(size - QUOTED_LOG_SIZE, 0);
    sonde_read_at(log, tail, size - start, start);
    g_autofree char *command = command_to_show(format, path);
    return sonde_fail(error, SONDE_ERROR_INPUT,
                      "%s could not convert %s; try it by hand:\n  %s\n%s", format->command[0],
                      path, command, g_strstrip(tail));
}

// The link lets stc-prof read a folder of any name.
static int prepare_printing(const char *path, const char *scratch, const char *output)
{
    g_autofree char *link = g_build_filename(scratch, STC_FOLDER, NULL);
    return symlink(path, link) == 0 ? open(output, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
}

static bool run_exporter(const sonde_closed_format *format, const char *program, const char *path,
                         const char *scratch, const char *output, int log, GError **error)
{
    int printed = format->prints ? prepare_printing(path, scratch, output) : log;
    if (printed < 0)
        return sonde_fail_errno(error, "cannot write in %s", scratch);
    g_auto(GStrv) words = fill_in(format, path, output);
    g_free(words[0]);
    words[0] = g_canonicalize_filename(program, NULL);
    GPid child;
    int status = 0;
    bool started = g_spawn_async_with_fds(scratch, words, NULL,
                                          G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDIN_FROM_DEV_NULL,
                                          NULL, NULL, &child, -1, printed, log, error);
    if (started)
        waitpid(child, &status, 0);
    if (printed != log)
        close(printed);
    return started && ((status == 0 && g_file_test(output, G_FILE_TEST_EXISTS)) ||
                       fail_with_log(format, path, log, error));
}

char *sonde_closed_convert(const sonde_closed_format *format, const char *path, const char *scratch,
                           GError **error)
{
    // An absolute path cannot be taken for an option.
    g_autofree char *input = g_canonicalize_filename(path, NULL);
    g_autofree char *program = g_find_program_in_path(format->command[0]);
    if (!program) {
        g_autofree char *command = command_to_show(format, input);
        sonde_fail(error, SONDE_ERROR_MISSING,
                   "%s is %s, which only %s can read, and that is not on the PATH. Run this where "
                   "it is installed, and open the result:\n  %s",
                   path, format->description, format->command[0], command);
        return NULL;
    }
    g_autofree char *output = format->output_name
                                  ? g_build_filename(scratch, format->output_name, NULL)
                                  : g_strdup(input);
    int log = sonde_open_scratch(error);
    if (log < 0)
        return NULL;
    bool converted = run_exporter(format, program, input, scratch, output, log, error);
    close(log);
    return converted ? g_steal_pointer(&output) : NULL;
}
