// The viewer is a program of its own (parts/view.c): loading its HTTP library would add 3 ms to the
// start of every other command.
#include <unistd.h>

#include "cli/command.h"
#include "core/base/error.h"
#include "core/base/files.h"

static int run_view(int argc, char **argv)
{
    g_autofree char *program = sonde_installed_path("libexec/sonde/sonde-view");
    argv[0] = program;
    execv(program, argv);
    g_autoptr(GError) error = NULL;
    sonde_fail_errno(&error, "cannot start the viewer, %s", program);
    return sonde_report_error(error);
}

const sonde_command sonde_view_command = {
    .name = "view",
    .summary = "Look at reports and traces on a timeline, in a browser",
    .run = run_view,
};
