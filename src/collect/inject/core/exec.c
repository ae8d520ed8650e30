// Every way to start a program, so that it is traced whatever environment it is given.
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/inject/core/emit.h"
#include "collect/inject/core/environment.h"
#include "collect/inject/core/interpose.h"
#include "collect/inject/core/kernel.h"

// Declares `name`, the completed environment. Its room is on the stack.
#define COMPLETE_ENVIRONMENT(name, given)                           \
    sonde_environment_room room = sonde_environment_measure(given); \
    char *entries[room.entries], bytes[room.bytes];                 \
    char *const *const name = complete(given, entries, bytes)

static char *const *complete(char *const *given, char **entries, char *bytes)
{
    if (!sonde_process_is_recorded() || sonde_environment_is_foreign(given))
        return given;
    sonde_environment_complete(given, entries, bytes);
    return entries;
}

// The controller names the programs that were started and never called in.
static void note_exec(char *const *given, long pid, int change, const char *path)
{
    sonde_item items[] = {sonde_number_item(change), sonde_text_item(path)};
    if (sonde_thread_ready() && !sonde_environment_is_foreign(given))
        sonde_write((sonde_head){SONDE_RECORD_EXEC, .id = pid}, items, SONDE_COUNT(items), true);
}

#define EXEC(name, parameters, label, ...)              \
    SONDE_WRAPPER(int, name, parameters)                \
    {                                                   \
        COMPLETE_ENVIRONMENT(environment, given);       \
        long pid = SONDE_KERNEL(SYS_getpid);            \
        note_exec(given, pid, 1, label);                \
        int result = SONDE_ORIGINAL(name)(__VA_ARGS__); \
        note_exec(given, pid, -1, NULL);                \
        return result;                                  \
    }

typedef char *const *list;

EXEC(execve, (const char *path, list argv, list given), path, path, argv, environment)
EXEC(execvpe, (const char *file, list argv, list given), file, file, argv, environment)
EXEC(fexecve, (int fd, list argv, list given), argv ? argv[0] : NULL, fd, argv, environment)
EXEC(execveat, (int folder, const char *path, list argv, list given, int flags), path, folder, path,
     argv, environment, flags)

SONDE_EXPORT(int, execv, (const char *path, list argv))
{
    return sonde_wrapper_execve(path, argv, environ);
}

SONDE_EXPORT(int, execvp, (const char *file, list argv))
{
    return sonde_wrapper_execvpe(file, argv, environ);
}

static int exec_listed(int (*exec)(const char *, list, list), const char *path, const char *first,
                       va_list rest, bool has_environment)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *next = first; next; next = va_arg(counted, const char *))
        count++;
    va_end(counted);
    const char *argv[count + 1];
    argv[0] = first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, const char *);
    return exec(path, (list)argv, has_environment ? va_arg(rest, list) : environ);
}

#define EXEC_LISTED(name, exec, has_environment)                            \
    SONDE_EXPORT(int, name, (const char *path, const char *first, ...))     \
    {                                                                       \
        va_list rest;                                                       \
        va_start(rest, first);                                              \
        int result = exec_listed(exec, path, first, rest, has_environment); \
        va_end(rest);                                                       \
        return result;                                                      \
    }

EXEC_LISTED(execl, sonde_wrapper_execve, false)
EXEC_LISTED(execle, sonde_wrapper_execve, true)
EXEC_LISTED(execlp, sonde_wrapper_execvpe, false)

#define SPAWN_PARAMETERS                                                                    \
    (pid_t * pid, const char *path, const void *actions, const void *attributes, list argv, \
     list given)

static int spawn(int(*original) SPAWN_PARAMETERS, pid_t *pid, const char *path, const void *actions,
                 const void *attributes, list argv, list given)
{
    COMPLETE_ENVIRONMENT(environment, given);
    pid_t own_pid;
    pid = pid ? pid : &own_pid;
    int result = original(pid, path, actions, attributes, argv, environment);
    if (result == 0)
        note_exec(given, *pid, 1, path);
    return result;
}

#define SPAWN(id, name, at, version)                                                   \
    SONDE_VERSIONED_WRAPPER(int, id, name, at, version, SPAWN_PARAMETERS)              \
    {                                                                                  \
        return spawn(SONDE_ORIGINAL(id), pid, path, actions, attributes, argv, given); \
    }

#if defined(__x86_64__)
SPAWN(first_posix_spawn, posix_spawn, "@", SONDE_FIRST_GLIBC)
SPAWN(first_posix_spawnp, posix_spawnp, "@", SONDE_FIRST_GLIBC)
#define SPAWN_VERSION "GLIBC_2.15"
#else
#define SPAWN_VERSION SONDE_FIRST_GLIBC
#endif
SPAWN(newest_posix_spawn, posix_spawn, "@@", SPAWN_VERSION)
SPAWN(newest_posix_spawnp, posix_spawnp, "@@", SPAWN_VERSION)

// system and popen read `environ` themselves, and other threads may be using it. So what it lacks
// is set by the shell, which then starts again with the real command.
typedef struct {
    char *text; // NULL if the command can stay as it is.
    size_t size;
} shell_command;

#define QUOTED_QUOTE "'\\''"

static char *write_quoted(char *out, const char *text)
{
    *out++ = '\'';
    for (; *text; text++)
        out = *text == '\'' ? stpcpy(out, QUOTED_QUOTE) : mempcpy(out, text, 1);
    return stpcpy(out, "' ");
}

static size_t quoted_size(const char *text)
{
    return strlen(text) * strlen(QUOTED_QUOTE) + sizeof "'' ";
}

static bool is_added(list environment, size_t index, size_t old_count)
{
    return index >= old_count || environment[index] != environ[index];
}

static shell_command complete_command(const char *command)
{
    static const char start[] = "export ", middle[] = "; exec /bin/sh -c ", end[] = "sh";
    COMPLETE_ENVIRONMENT(environment, environ);
    size_t old_count = 0, added = 0;
    while (environ && environ[old_count])
        old_count++;
    for (size_t i = 0; environment && environment[i]; i++)
        added += is_added(environment, i, old_count) ? quoted_size(environment[i]) : 0;
    if (!command || !added)
        return (shell_command){0};

    size_t size = sizeof start + added + sizeof middle + quoted_size(command) + sizeof end;
    long memory = SONDE_KERNEL(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0)
        return (shell_command){0};
    char *out = stpcpy((char *)memory, start);
    for (size_t i = 0; environment[i]; i++) {
        if (is_added(environment, i, old_count))
            out = write_quoted(out, environment[i]);
    }
    strcpy(write_quoted(stpcpy(out, middle), command), end);
    return (shell_command){(char *)memory, size};
}

static void free_command(shell_command command)
{
    if (command.text)
        SONDE_KERNEL(SYS_munmap, command.text, command.size);
}

SONDE_WRAPPER(int, system, (const char *command))
{
    shell_command completed = complete_command(command);
    int result = SONDE_ORIGINAL(system)(completed.text ? completed.text : command);
    free_command(completed);
    return result;
}

SONDE_WRAPPER(FILE *, popen, (const char *command, const char *mode))
{
    shell_command completed = complete_command(command);
    FILE *result = SONDE_ORIGINAL(popen)(completed.text ? completed.text : command, mode);
    free_command(completed);
    return result;
}
