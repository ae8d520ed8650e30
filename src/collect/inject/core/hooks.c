// Functions that are not traced, but that the guest must know about.
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "collect/inject/core/interpose.h"
#include "collect/inject/core/thread.h"

#define JUMP(name)                                                                \
    SONDE_WRAPPER(void, name, (jmp_buf target, int value))                        \
    {                                                                             \
        if ((sonde_thread.depth || sonde_thread.writing) && sonde_thread_ready()) \
            sonde_thread_abandon_for_jump();                                      \
        SONDE_ORIGINAL(name)(target, value);                                      \
    }

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)

SONDE_WRAPPER(int, pthread_setname_np, (pthread_t thread, const char *name))
{
    int32_t tid = sonde_thread_id(thread);
    int result = SONDE_ORIGINAL(pthread_setname_np)(thread, name);
    if (result == 0 && tid && sonde_thread_ready())
        sonde_thread_name(tid, SONDE_NAME_SET, name);
    return result;
}

// Optional arguments arrive where named ones would, on both architectures.
SONDE_WRAPPER(int, prctl, (int option, long a, long b, long c, long d))
{
    int result = SONDE_ORIGINAL(prctl)(option, a, b, c, d);
    if (result == 0 && option == PR_SET_NAME && sonde_thread_ready())
        sonde_thread_note_system_name(SONDE_NAME_SET);
    return result;
}

static void make_room(int resource, const struct rlimit *limit)
{
    if (resource == RLIMIT_AS && limit)
        sonde_process_shrink(limit->rlim_cur);
}

#define SET_LIMIT(name)                                                  \
    SONDE_WRAPPER(int, name, (int resource, const struct rlimit *limit)) \
    {                                                                    \
        make_room(resource, limit);                                      \
        return SONDE_ORIGINAL(name)(resource, limit);                    \
    }

#define SET_LIMIT_OF(name)                                                                     \
    SONDE_WRAPPER(int, name, (pid_t pid, int resource, const struct rlimit *limit, void *old)) \
    {                                                                                          \
        if (pid == 0 || pid == sonde_process.pid)                                              \
            make_room(resource, limit);                                                        \
        return SONDE_ORIGINAL(name)(pid, resource, limit, old);                                \
    }

SET_LIMIT(setrlimit)
SET_LIMIT(setrlimit64)
SET_LIMIT_OF(prlimit)
SET_LIMIT_OF(prlimit64)

// Locking would make the whole pool resident, and count it against the program's allowance.
SONDE_WRAPPER(int, mlockall, (int flags))
{
    sonde_process_shrink(0);
    return SONDE_ORIGINAL(mlockall)(flags);
}
