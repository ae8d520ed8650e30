// The LTTng-UST peer of bench_record.py: one event, and so one time stamp, per call.
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"

#include <dlfcn.h>
#include <pthread.h>

// LTTng takes mutexes itself.
static _Thread_local volatile int depth __attribute__((tls_model("initial-exec")));

#define WRAP(name)                                            \
    int name(pthread_mutex_t *mutex)                          \
    {                                                         \
        static int (*original)(pthread_mutex_t *);            \
        if (!original)                                        \
            original = dlsym(RTLD_NEXT, #name);               \
        int result = original(mutex);                         \
        if (depth++ == 0)                                     \
            lttng_ust_tracepoint(bench, call, mutex, result); \
        depth--;                                              \
        return result;                                        \
    }

WRAP(pthread_mutex_trylock)
WRAP(pthread_mutex_unlock)
