// Many small groups of particles fall through air.
//
// Problem: every group gets a launch of its own, which takes longer than the kernel it launches.
// Fix:     one launch moves all the groups.
#include "example.h"

enum {
    GROUPS = 1000,
    GROUP_PARTICLES = 256,
    PARTICLES = GROUPS * GROUP_PARTICLES,
    STEPS = 50
};

static const char source[] = "kernel void fall(global float *speed, global float *height) {\n"
                             "    size_t i = get_global_id(0);\n"
                             "    float v = speed[i], h = height[i];\n"
                             "    for (int part = 0; part < 8; part++) {\n"
                             "        v += 0.001f * (9.81f - 0.1f * v * v);\n"
                             "        h -= 0.001f * v;\n"
                             "    }\n"
                             "    speed[i] = v;\n"
                             "    height[i] = h;\n"
                             "}\n";

static void move_each_group(const example *cl, cl_kernel fall)
{
    for (size_t group = 0; group < GROUPS; group++)
        example_launch(cl, fall, group * GROUP_PARTICLES, GROUP_PARTICLES);
}

static void move_all_groups(const example *cl, cl_kernel fall)
{
    example_launch(cl, fall, 0, PARTICLES);
}

int main(int argc, char **argv)
{
    bool fixed = example_is_fixed(argc, argv);
    example cl = example_open(source);
    cl_kernel fall = example_kernel(&cl, "fall");
    cl_mem speed = example_buffer(&cl, PARTICLES, 0);
    cl_mem height = example_buffer(&cl, PARTICLES, 100);
    CHECK(clSetKernelArg(fall, 0, sizeof speed, &speed));
    CHECK(clSetKernelArg(fall, 1, sizeof height, &height));

    for (int step = 0; step < STEPS; step++) {
        sonde_step_begin(step);
        (fixed ? move_all_groups : move_each_group)(&cl, fall);
        CHECK(clFinish(cl.queue));
        sonde_step_end();
    }
    example_print_mean(&cl, "mean height", height, PARTICLES);

    CHECK(clReleaseMemObject(speed));
    CHECK(clReleaseMemObject(height));
    CHECK(clReleaseKernel(fall));
    example_close(&cl);
    return 0;
}
