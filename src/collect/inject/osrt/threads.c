// Starting, joining and signalling threads.
#include <sched.h>

#include "collect/inject/osrt/osrt.h"

SONDE_WRAPPER(int, pthread_create,
              (pthread_t * thread, void *attributes, void *run, void *argument))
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
