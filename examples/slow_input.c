// Batches come from a storage server, and a filter bank on the device takes in each. The server
// is a child process that answers after a delay, as one across a network would.
//
// Problem: a batch is asked for only when it is needed, so the device idles while it arrives.
// Fix:     the next batches are asked for before the current one is processed.
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "example.h"

enum {
    BATCH_SAMPLES = 1024,
    FILTERS = 1024,
    LATENCY_NS = 5000000,
    BATCHES_AHEAD = 6,
    STEPS = 50
};

static const char source[] =
    "kernel void filter(global const float *batch, int samples, global float *level) {\n"
    "    size_t i = get_global_id(0);\n"
    "    float rate = 1.0f / (2 + i), now = level[i];\n"
    "    for (int sample = 0; sample < samples; sample++)\n"
    "        now += rate * (batch[sample] - now);\n"
    "    level[i] = now;\n"
    "}\n";

typedef struct {
    int batch;
    struct timespec sent;
} request;

static void require(bool succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static void serve(int client)
{
    float batch[BATCH_SAMPLES];
    request next;
    while (read(client, &next, sizeof next) == sizeof next) {
        long due_ns = next.sent.tv_nsec + LATENCY_NS;
        struct timespec due = {next.sent.tv_sec + due_ns / 1000000000, due_ns % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        for (int i = 0; i < BATCH_SAMPLES; i++)
            batch[i] = (float)((next.batch + i) % 100);
        require(write(client, batch, sizeof batch) == sizeof batch, "sending a batch");
    }
}

static int start_server(void)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        close(ends[0]);
        serve(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    return ends[0];
}

static void request_batch(int server, int number)
{
    request next = {.batch = number};
    clock_gettime(CLOCK_MONOTONIC, &next.sent);
    require(write(server, &next, sizeof next) == sizeof next, "asking for a batch");
}

static void receive_batch(int server, float *batch)
{
    ssize_t bytes = BATCH_SAMPLES * sizeof *batch;
    require(read(server, batch, bytes) == bytes, "receiving a batch");
}

int main(int argc, char **argv)
{
    int batches_ahead = example_is_fixed(argc, argv) ? BATCHES_AHEAD : 0;
    int server = start_server();
    example cl = example_open(source);
    cl_kernel filter = example_kernel(&cl, "filter");
    cl_mem input = example_buffer(&cl, BATCH_SAMPLES, 0);
    cl_mem levels = example_buffer(&cl, FILTERS, 0);
    const cl_int samples = BATCH_SAMPLES;
    CHECK(clSetKernelArg(filter, 0, sizeof input, &input));
    CHECK(clSetKernelArg(filter, 1, sizeof samples, &samples));
    CHECK(clSetKernelArg(filter, 2, sizeof levels, &levels));

    float batch[BATCH_SAMPLES];
    int requested = 0;
    for (int step = 0; step < STEPS; step++) {
        sonde_step_begin(step);
        while (requested <= step + batches_ahead && requested < STEPS)
            request_batch(server, requested++);
        receive_batch(server, batch);
        CHECK(
            clEnqueueWriteBuffer(cl.queue, input, CL_FALSE, 0, sizeof batch, batch, 0, NULL, NULL));
        example_launch(&cl, filter, 0, FILTERS);
        CHECK(clFinish(cl.queue));
        sonde_step_end();
    }
    example_print_mean(&cl, "mean level", levels, FILTERS);

    close(server);
    wait(NULL);
    CHECK(clReleaseMemObject(input));
    CHECK(clReleaseMemObject(levels));
    CHECK(clReleaseKernel(filter));
    example_close(&cl);
    return 0;
}
