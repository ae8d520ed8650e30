// A population grows towards the capacity of each cell of an island, in a large map.
//
// Problem: every step uploads the map and downloads it again, with calls that block.
// Fix:     the map stays on the device until the end.
#include <stdlib.h>

#include "example.h"

enum {
    CELLS = 1 << 22,
    ISLAND_CELLS = 1 << 17,
    STEPS = 80
};

static const char source[] = "kernel void grow(global float *population) {\n"
                             "    size_t i = get_global_id(0);\n"
                             "    float now = population[i];\n"
                             "    for (int season = 0; season < 8; season++)\n"
                             "        now += 0.007f * now * (1.0f - now / 500.0f);\n"
                             "    population[i] = now;\n"
                             "}\n";

static void upload(const example *cl, cl_mem map, const float *cells)
{
    CHECK(clEnqueueWriteBuffer(cl->queue, map, CL_TRUE, 0, CELLS * sizeof *cells, cells, 0, NULL,
                               NULL));
}

static void download(const example *cl, cl_mem map, float *cells)
{
    CHECK(clEnqueueReadBuffer(cl->queue, map, CL_TRUE, 0, CELLS * sizeof *cells, cells, 0, NULL,
                              NULL));
}

int main(int argc, char **argv)
{
    bool fixed = example_is_fixed(argc, argv);
    example cl = example_open(source);
    cl_kernel grow = example_kernel(&cl, "grow");
    cl_mem map = example_buffer(&cl, CELLS, 0);
    CHECK(clSetKernelArg(grow, 0, sizeof map, &map));
    float *cells = example_floats(CELLS);
    for (size_t i = 0; i < CELLS; i++)
        cells[i] = (float)(1 + i % 10);
    upload(&cl, map, cells);

    for (int step = 0; step < STEPS; step++) {
        sonde_step_begin(step);
        if (fixed) {
            example_launch(&cl, grow, 0, ISLAND_CELLS);
            CHECK(clFinish(cl.queue));
        } else {
            upload(&cl, map, cells);
            example_launch(&cl, grow, 0, ISLAND_CELLS);
            download(&cl, map, cells);
        }
        sonde_step_end();
    }
    example_print_mean(&cl, "mean population", map, ISLAND_CELLS);

    free(cells);
    CHECK(clReleaseMemObject(map));
    CHECK(clReleaseKernel(grow));
    example_close(&cl);
    return 0;
}
