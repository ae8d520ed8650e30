// Starts a copy of itself with a cleared environment, in the way that its argument names.
// The parent and the copy each mark once, and a child that does not exec marks once too.
#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>

#include "subject.h"

static char *self, *arguments[3] = {"copy", "it's a copy"}, *environment[] = {"GIVEN=yes", NULL};
static char command[4096];

static void replace(const char *way)
{
    if (strcmp(way, "execve") == 0)
        execve(self, arguments, environment);
    if (strcmp(way, "execv") == 0)
        execv(self, arguments);
    if (strcmp(way, "execvp") == 0)
        execvp(self, arguments);
    if (strcmp(way, "execvpe") == 0)
        execvpe(self, arguments, environment);
    if (strcmp(way, "execl") == 0)
        execl(self, arguments[0], arguments[1], NULL);
    if (strcmp(way, "execlp") == 0)
        execlp(self, arguments[0], arguments[1], NULL);
    if (strcmp(way, "execle") == 0)
        execle(self, arguments[0], arguments[1], NULL, environment);
    if (strcmp(way, "fexecve") == 0)
        fexecve(open(self, O_RDONLY), arguments, environment);
    if (strcmp(way, "execveat") == 0)
        execveat(AT_FDCWD, self, arguments, environment, 0);
    if (strcmp(way, "syscall") == 0)
        syscall(SYS_execve, self, arguments, environment);
}

static pid_t start_with_vfork(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        execve(self, arguments, environment);
        _exit(1);
    }
    return child;
}

static void *vfork_as_first_call(void *unused)
{
    wait_for_success(start_with_vfork());
    return NULL;
}

static void finish_fork(pid_t child)
{
    if (child == 0) {
        mark();
        _exit(0);
    }
    wait_for_success(child);
}

static void start(const char *way)
{
    pid_t child = 0;
    if (strcmp(way, "posix_spawn") == 0)
        posix_spawn(&child, self, NULL, NULL, arguments, environment);
    else if (strcmp(way, "posix_spawnp") == 0)
        posix_spawnp(&child, self, NULL, NULL, arguments, environment);
    else if (strcmp(way, "vfork") == 0)
        child = start_with_vfork();
    else if (strcmp(way, "vfork_in_thread") == 0)
        pthread_join(start_thread(vfork_as_first_call, NULL), NULL);
    else if (strcmp(way, "system") == 0)
        REQUIRE(system(command) == 0);
    else if (strcmp(way, "popen") == 0)
        REQUIRE(pclose(popen(command, "r")) == 0);
    else if (strcmp(way, "_Fork") == 0)
        finish_fork(_Fork());
    else if (strcmp(way, "clone") == 0)
        finish_fork((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
    else
        REQUIRE(!"a known way");
    if (child)
        wait_for_success(child);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    mark();
    if (strcmp(argv[1], arguments[1]) == 0)
        return !getenv("GIVEN") || getenv("HOME");
    self = argv[0];
    snprintf(command, sizeof command, "'%s' \"%s\"", self, arguments[1]);
    clearenv();
    putenv(environment[0]);
    REQUIRE(execl("/no/such/program", "none", NULL) == -1);
    replace(argv[1]);
    start(argv[1]);
    REQUIRE(environ[0] && !environ[1]);
    return 0;
}
