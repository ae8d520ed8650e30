// Starting, joining and signalling threads.
#include <sched.h>

#include "collect/inject/osrt/osrt.h"

enum {
    MAX_STARTING_THREADS = 256
};

typedef void *(*thread_function)(void *);

// What a thread that has not yet begun is to run. Storing `run` claims it, and NULL releases it.
typedef struct {
    _Atomic thread_function run;
    void *argument;
} thread_start;

static thread_start *claim_start(thread_function run, void *argument)
{
    static thread_start starts[MAX_STARTING_THREADS];
    for (thread_start *start = starts; start < starts + MAX_STARTING_THREADS; start++) {
        thread_function none = NULL;
        if (atomic_compare_exchange_strong(&start->run, &none, run)) {
            start->argument = argument;
            return start;
        }
    }
    return NULL;
}

// This way a thread that only computes is in the report too.
static void *begin_thread(void *claimed)
{
    thread_start *start = claimed;
    void *argument = start->argument;
    thread_function run = atomic_exchange(&start->run, NULL);
    sonde_thread_ready();
    return run(argument);
}

static int create_thread(pthread_t *thread, void *attributes, thread_function run, void *argument);

SONDE_WRAPPER(int, pthread_create,
              (pthread_t * thread, void *attributes, thread_function run, void *argument))
{
    // The threads of a back end are not the program's.
    bool is_shown = run && !sonde_thread.suspended && sonde_process_is_recorded();
    thread_start *start = is_shown ? claim_start(run, argument) : NULL;
    if (!start)
        return create_thread(thread, attributes, run, argument);
    int result = create_thread(thread, attributes, begin_thread, start);
    if (result != 0)
        start->run = NULL;
    return result;
}

static int create_thread(pthread_t *thread, void *attributes, thread_function run, void *argument)
{
    SONDE_OS_FUNCTION("pthread_create", PLAIN, NONE, 0);
    SONDE_OS_TIMED(pthread_create, (thread, attributes, run, argument), status, 0, 0);
}

// The object is the tid of the thread waited for, or 0 if it had ended.
#define JOIN(name, parameters, arguments)                                    \
    SONDE_WRAPPER(int, name, parameters)                                     \
    {                                                                        \
        SONDE_OS_FUNCTION(#name, NUMBER, WAIT, SONDE_WIRE_FLAG_WAIT);        \
        SONDE_OS_TIMED(name, arguments, status, sonde_thread_id(thread), 0); \
    }

JOIN(pthread_join, (pthread_t thread, void **value), (thread, value))
JOIN(pthread_tryjoin_np, (pthread_t thread, void **value), (thread, value))
JOIN(pthread_timedjoin_np, (pthread_t thread, void **value, void *until), (thread, value, until))
JOIN(pthread_clockjoin_np, (pthread_t thread, void **value, clockid_t clock, void *until),
     (thread, value, clock, until))

SONDE_WRAPPER(int, pthread_cancel, (pthread_t thread))
{
    SONDE_OS_FUNCTION("pthread_cancel", NUMBER, NONE, 0);
    SONDE_OS_TIMED(pthread_cancel, (thread), status, sonde_thread_id(thread), 0);
}

// The first version fails for a thread that has ended, and the newest does not.
#define KILL(id, at, version)                                                                   \
    SONDE_VERSIONED_WRAPPER(int, id, pthread_kill, at, version, (pthread_t thread, int signal)) \
    {                                                                                           \
        SONDE_OS_FUNCTION("pthread_kill", NUMBER, NONE, 0);                                     \
        SONDE_OS_TIMED(id, (thread, signal), status, sonde_thread_id(thread), 0);               \
    }

KILL(first_pthread_kill, "@", SONDE_FIRST_GLIBC)
KILL(newest_pthread_kill, "@@", "GLIBC_2.34")

// Since glibc 2.34, pthread_yield in a program's source is sched_yield.
#define YIELD(name)                                       \
    SONDE_EXPORT(int, name, (void))                       \
    {                                                     \
        SONDE_OS_FUNCTION(#name, PLAIN, SLEEP, 0);        \
        SONDE_OS_TIMED(sched_yield, (), minus_one, 0, 0); \
    }

SONDE_HIDES(sched_yield, "sched_yield", NULL);
YIELD(sched_yield)
YIELD(pthread_yield)
