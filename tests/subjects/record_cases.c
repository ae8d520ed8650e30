// Signals, jumps, threads and limits.
#include <errno.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "subject.h"

static volatile int sleeper;
static atomic_long handled;
static sigjmp_buf escape;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void start_storm(void (*handler)(int))
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
}

static void mark_in_handler(int number)
{
    mark();
    handled++;
}

// Prints the calls made by handlers, and by the loop that they interrupt.
static void signal_storm(void)
{
    start_storm(mark_in_handler);
    long rounds = 0;
    for (; handled < 500 && rounds < 1000000; rounds++) {
        errno = EDOM;
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        REQUIRE(errno == EDOM || errno == EINTR);
    }
    signal(SIGALRM, SIG_IGN);
    printf("%ld %ld\n", handled, rounds);
}

static void jump_out(int number)
{
    handled++;
    siglongjmp(escape, 1);
}

// Jumps out at any point of a wrapper. Recording must go on afterwards.
static void jump_storm(void)
{
    static sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    if (sigsetjmp(escape, 1) == 0)
        start_storm(jump_out);
    while (handled < 500)
        sem_trywait(&semaphore);
    signal(SIGALRM, SIG_IGN);
    mark();
}

static void *interrupt_sleeper(void *thread)
{
    wait_until_asleep(&sleeper);
    pthread_kill(*(pthread_t *)thread, SIGUSR1);
    return NULL;
}

static void jump_out_of_call(void)
{
    static pthread_t self, other;
    self = pthread_self();
    signal(SIGUSR1, jump_out);
    if (sigsetjmp(escape, 1) == 0) {
        other = start_thread(interrupt_sleeper, &self);
        sleeper = gettid();
        pause();
    }
    mark();
    pthread_join(other, NULL);
}

static void *take_mutex(void *unused)
{
    pthread_setname_np(pthread_self(), "waiter");
    sleeper = gettid();
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

static pthread_t block_a_thread(void)
{
    printf("%p\n", (void *)&mutex);
    fflush(stdout);
    pthread_mutex_lock(&mutex);
    pthread_t thread = start_thread(take_mutex, NULL);
    wait_until_asleep(&sleeper);
    return thread;
}

static void contention(void)
{
    prctl(PR_SET_NAME, "holder");
    for (int i = 0; i < 1000; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    pthread_t thread = block_a_thread();
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
}

static void die_in_deadlock(void)
{
    block_a_thread();
    raise(SIGKILL);
}

static void *mark_once(void *barrier)
{
    mark();
    if (barrier)
        pthread_barrier_wait(barrier);
    return NULL;
}

static void thread_churn(void)
{
    for (int i = 0; i < 2500; i++)
        pthread_join(start_thread(mark_once, NULL), NULL);
}

static void *give_back(void *argument)
{
    return argument;
}

static void quiet_threads(void)
{
    for (int i = 0; i < 300; i++) {
        void *result = NULL;
        pthread_attr_t huge_stack;
        pthread_attr_init(&huge_stack);
        pthread_attr_setstacksize(&huge_stack, (size_t)1 << 60);
        REQUIRE(pthread_create(&(pthread_t){0}, &huge_stack, give_back, NULL) != 0);
        REQUIRE(pthread_join(start_thread(give_back, &i), &result) == 0 && result == &i);
    }
}

static void many_threads(void)
{
    pthread_t threads[40];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, COUNT(threads));
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(mark_once, &barrier);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

static void limit_address_space(void)
{
    const size_t limit = 100 << 20;
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    REQUIRE(mmap(NULL, limit * 2 / 3, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    pid_t child = fork();
    mark();
    if (child)
        wait_for_success(child);
}

// Makes more calls than a ring holds while the recorder cannot run. Prints how many.
static void outrun_recorder(void)
{
    static pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
    const int rounds = 400000;
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < rounds; i++) {
        REQUIRE(pthread_mutex_trylock(&mutex) == (i ? EBUSY : 0));
        REQUIRE(pthread_mutex_trylock(&other) == (i ? EBUSY : 0));
    }
    kill(getppid(), SIGCONT);
    printf("%d\n", 2 * rounds);
}

// A wild write, to a part of the shared memory that $SEED chooses.
static void scribble(void)
{
    for (int i = 0; i < 1000; i++)
        mark();
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512] = "";
    while (!strstr(line, "memfd:sonde"))
        REQUIRE(maps && fgets(line, sizeof line, maps));
    uint8_t *arena = (uint8_t *)strtoul(line, NULL, 16);
    const char *seed = getenv("SEED");
    srand(seed ? atoi(seed) : 0);
    for (size_t at = 0; at < 12 << 20; at++) {
        if (arena[at] && rand() % 16 == 0)
            arena[at] = rand();
    }
    raise(SIGKILL);
}

static void count_signal(int number)
{
    handled++;
}

// Says how many SIGINTs came before a SIGTERM.
static void count_interrupts(void)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGINT, count_signal);
    puts("ready");
    fflush(stdout);
    while (sigwaitinfo(&ending, NULL) != SIGTERM) {
    }
    printf("%ld\n", handled);
}

int main(int argc, char **argv)
{
    static const subject_case cases[] = {
        {"signal_storm", signal_storm},         {"jump_storm", jump_storm},
        {"jump_out_of_call", jump_out_of_call}, {"contention", contention},
        {"die_in_deadlock", die_in_deadlock},   {"thread_churn", thread_churn},
        {"many_threads", many_threads},         {"limit_address_space", limit_address_space},
        {"outrun_recorder", outrun_recorder},   {"scribble", scribble},
        {"count_interrupts", count_interrupts}, {"mark", mark},
        {"quiet_threads", quiet_threads},
    };
    return run_case(cases, COUNT(cases), argv[1]);
}
