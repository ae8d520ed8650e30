// A solver notes its progress after every step, and a second thread saves the notes to slow
// storage, for which a delay stands in.
//
// Problem: the second thread keeps the notes locked while it saves them, so the solver cannot
//          launch its next kernel.
// Fix:     it copies the notes under the lock, and saves the copy.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "example.h"

enum {
    EQUATIONS = 4096,
    SAVE_US = 6000,
    PAUSE_US = 2000,
    STEPS = 100
};

static const char source[] = "kernel void solve(global float *root) {\n"
                             "    size_t i = get_global_id(0);\n"
                             "    float x = root[i], offset = 0.001f * i;\n"
                             "    for (int round = 0; round < 60; round++)\n"
                             "        x = offset + 0.5f * x / (1.0f + x * x);\n"
                             "    root[i] = x;\n"
                             "}\n";

typedef struct {
    int steps_done;
} notes;

static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;
static notes shared_notes;
static notes saved_notes;

static void save(const notes *current)
{
    usleep(SAVE_US);
    saved_notes = *current;
}

static void save_under_lock(void)
{
    pthread_mutex_lock(&notes_lock);
    save(&shared_notes);
    pthread_mutex_unlock(&notes_lock);
}

static void save_a_copy(void)
{
    pthread_mutex_lock(&notes_lock);
    notes copy = shared_notes;
    pthread_mutex_unlock(&notes_lock);
    save(&copy);
}

static void *keep_saving(void *fixed)
{
    sonde_name_thread("saver");
    while (saved_notes.steps_done < STEPS) {
        usleep(PAUSE_US);
        (*(const bool *)fixed ? save_a_copy : save_under_lock)();
    }
    return NULL;
}

static void note_step(void)
{
    pthread_mutex_lock(&notes_lock);
    shared_notes.steps_done++;
    pthread_mutex_unlock(&notes_lock);
}

int main(int argc, char **argv)
{
    bool fixed = example_is_fixed(argc, argv);
    example cl = example_open(source);
    cl_kernel solve = example_kernel(&cl, "solve");
    cl_mem roots = example_buffer(&cl, EQUATIONS, 1);
    CHECK(clSetKernelArg(solve, 0, sizeof roots, &roots));
    pthread_t saver;
    int failure = pthread_create(&saver, NULL, keep_saving, &fixed);
    if (failure) {
        fprintf(stderr, "cannot start a thread: %s\n", strerror(failure));
        return 1;
    }

    for (int step = 0; step < STEPS; step++) {
        sonde_step_begin(step);
        example_launch(&cl, solve, 0, EQUATIONS);
        CHECK(clFinish(cl.queue));
        note_step();
        sonde_step_end();
    }
    pthread_join(saver, NULL);
    example_print_mean(&cl, "mean root", roots, EQUATIONS);

    CHECK(clReleaseMemObject(roots));
    CHECK(clReleaseKernel(solve));
    example_close(&cl);
    return 0;
}
