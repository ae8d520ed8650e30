// Heat spreads through a plate from a source that moves in a circle. This is what "make demo"
// profiles. After every step it copies the whole plate to the host, only to find the hottest cell.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "example.h"

enum {
    SIDE = 1024,
    CELLS = SIDE * SIDE,
    SPOT_SIDE = 32,
    STEPS = 150
};

static const char source[] =
    "kernel void add_heat(global float *plate, int corner, int spot_side, int side) {\n"
    "    int i = get_global_id(0);\n"
    "    plate[corner + i / spot_side * side + i % spot_side] += 10.0f;\n"
    "}\n"
    "kernel void diffuse(global const float *from, global float *to, int side) {\n"
    "    size_t i = get_global_id(0);\n"
    "    to[i] = 0.2f * (from[i] + from[i - 1] + from[i + 1] + from[i - side] + from[i + side]);\n"
    "}\n";

static const cl_int side = SIDE, spot_side = SPOT_SIDE;

static void add_heat(const example *cl, cl_kernel kernel, cl_mem plate, int step)
{
    double angle = 2 * M_PI * step / STEPS;
    cl_int row = (cl_int)(SIDE * (0.5 + 0.25 * sin(angle)));
    cl_int corner = row * SIDE + (cl_int)(SIDE * (0.5 + 0.25 * cos(angle)));
    CHECK(clSetKernelArg(kernel, 0, sizeof plate, &plate));
    CHECK(clSetKernelArg(kernel, 1, sizeof corner, &corner));
    CHECK(clSetKernelArg(kernel, 2, sizeof spot_side, &spot_side));
    CHECK(clSetKernelArg(kernel, 3, sizeof side, &side));
    example_launch(cl, kernel, 0, SPOT_SIDE * SPOT_SIDE);
}

static void diffuse(const example *cl, cl_kernel kernel, cl_mem from, cl_mem to)
{
    CHECK(clSetKernelArg(kernel, 0, sizeof from, &from));
    CHECK(clSetKernelArg(kernel, 1, sizeof to, &to));
    CHECK(clSetKernelArg(kernel, 2, sizeof side, &side));
    // The first and the last row stay cold.
    example_launch(cl, kernel, SIDE, CELLS - 2 * SIDE);
}

static float hottest_cell(const example *cl, cl_mem plate, float *copy)
{
    sonde_range_push("find hottest cell");
    CHECK(clEnqueueReadBuffer(cl->queue, plate, CL_TRUE, 0, CELLS * sizeof *copy, copy, 0, NULL,
                              NULL));
    float hottest = copy[0];
    for (size_t i = 1; i < CELLS; i++)
        hottest = copy[i] > hottest ? copy[i] : hottest;
    sonde_range_pop();
    return hottest;
}

int main(void)
{
    example cl = example_open(source);
    cl_kernel heating = example_kernel(&cl, "add_heat");
    cl_kernel diffusion = example_kernel(&cl, "diffuse");
    cl_mem plates[] = {example_buffer(&cl, CELLS, 20), example_buffer(&cl, CELLS, 20)};
    float *copy = example_floats(CELLS);
    float peak = 0;

    for (int step = 0; step < STEPS; step++) {
        sonde_step_begin(step);
        cl_mem from = plates[step % 2], to = plates[(step + 1) % 2];
        add_heat(&cl, heating, from, step);
        diffuse(&cl, diffusion, from, to);
        peak = fmaxf(peak, hottest_cell(&cl, to, copy));
        sonde_step_end();
    }
    printf("peak temperature: %.1f\n", peak);

    free(copy);
    CHECK(clReleaseMemObject(plates[0]));
    CHECK(clReleaseMemObject(plates[1]));
    CHECK(clReleaseKernel(heating));
    CHECK(clReleaseKernel(diffusion));
    example_close(&cl);
    return 0;
}
