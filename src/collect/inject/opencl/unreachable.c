// Warns of an OpenCL library that offers no way in. The back end is never loaded in that case, so
// this file is part of the guest core.
#include "collect/inject/guest.h"
#include "collect/inject/opencl/loader.h"

extern const sonde_guest sonde_guest_table;

static bool is_named(const char *path, const char *start)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, start, strlen(start)) == 0;
}

static bool is_opencl(const char *path)
{
    return is_named(path, "libOpenCL.so");
}

static int check_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    if (is_opencl(library->dlpi_name) && !sonde_cl_loader_reads(library, "OPENCL_LAYERS") &&
        !sonde_cl_loader_reads(library, "OCL_ICD_FILENAMES"))
        sonde_guest_table.problem(
            SONDE_WIRE_PROBLEM_WARNING, "opencl_untraced", 0,
            "OpenCL was loaded but not traced, because this libOpenCL.so takes no layers; put that "
            "of ocl-icd 2.3 or later first in LD_LIBRARY_PATH");
    return 0;
}

// dl_iterate_phdr takes a lock that a forked child may inherit as held, so it runs only where
// there is something to look at. During exit no library is unloaded.
__attribute__((destructor)) static void warn_if_unreachable(void)
{
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (is_opencl(library->l_name) && sonde_guest_table.enabled("opencl")) {
            dl_iterate_phdr(check_library, NULL);
            return;
        }
    }
}

// The oclgrind launcher preloads a library that answers in the loader's place. Its runs are slow
// and often cut short, so this does not wait for the exit.
__attribute__((constructor)) static void warn_if_bypassed(void)
{
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (is_named(library->l_name, "liboclgrind-rt.so") && sonde_guest_table.enabled("opencl"))
            sonde_guest_table.problem(
                SONDE_WIRE_PROBLEM_WARNING, "opencl_bypassed", 0,
                "OpenCL was not traced, because the oclgrind launcher bypasses the loader; run the "
                "program without it, and set OCL_ICD_VENDORS to the path of liboclgrind-rt-icd.so");
    }
}
