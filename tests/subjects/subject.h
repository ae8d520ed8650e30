// What the programs that test the recorder share. Each runs the case that its first argument names.
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(condition) require(condition, #condition, __LINE__)

typedef struct {
    const char *name;
    void (*run)(void);
} subject_case;

static inline void require(int holds, const char *condition, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: failed: %s\n", line, condition);
        _exit(1);
    }
}

// The call that tests count.
static inline void mark(void)
{
    poll(NULL, 0, 0);
}

static inline void wait_for_success(pid_t child)
{
    int status = -1;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

// Until the thread blocks in the kernel. Only stdio is used, whose own calls are not traced.
static inline void wait_until_asleep(const volatile int *tid)
{
    for (char state = 0; state != 'S'; sched_yield()) {
        char path[64];
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", *tid);
        FILE *file = fopen(path, "r");
        if (file) {
            REQUIRE(fscanf(file, "%*d %*s %c", &state) == 1);
            fclose(file);
        }
    }
}

static inline int run_case(const subject_case *cases, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++) {
        if (strcmp(cases[i].name, name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
