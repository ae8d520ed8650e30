// Cancellation and an exception each unwind through a traced call, which must not stay open.
#include <initializer_list>
#include <signal.h>

#include "subject.h"

static volatile int sleeper;
static int destroyed;

struct witness {
    ~witness()
    {
        destroyed++;
    }
};

static void *block(void *)
{
    witness on_stack;
    sleeper = gettid();
    try {
        pause();
    } catch (int) {
        mark();
    }
    return nullptr;
}

int main()
{
    signal(SIGUSR1, [](int number) { throw number; });
    for (bool cancel : {true, false}) {
        sleeper = 0;
        pthread_t thread = start_thread(block, nullptr);
        wait_until_asleep(&sleeper);
        cancel ? pthread_cancel(thread) : pthread_kill(thread, SIGUSR1);
        pthread_join(thread, nullptr);
    }
    usleep(1);
    return destroyed != 2;
}
