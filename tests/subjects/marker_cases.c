// Uses every function of sonde/markers.h. It is compiled as C and as C++.
#include <sonde/markers.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    sonde_name_thread("solver");
    sonde_range_id whole = sonde_range_start("whole");
    for (int step = 0; step < 3; step++) {
        char name[16];
        snprintf(name, sizeof name, "part %d", step);
        sonde_step_begin(10 + step);
        sonde_range_push(name);
        sonde_mark("inside");
        sonde_range_pop();
        sonde_step_end();
    }
#ifdef __cplusplus
    sonde::scoped_range scope("scope");
#endif
    // The child closes a range that its parent opened.
    sonde_range_push("around fork");
    pid_t child = fork();
    sonde_range_pop();
    if (child == 0) {
        sonde_mark("in child");
        _exit(0);
    }
    waitpid(child, NULL, 0);
    sonde_range_end(whole);
    puts(whole ? "profiled" : "alone");
    return 0;
}
