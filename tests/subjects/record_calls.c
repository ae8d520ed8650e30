// Calls the traced functions, and checks that results and errno are libc's.
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "subject.h"

int first_yield(void);
int first_cond_init(void *condition, void *attributes);
int first_cond_signal(void *condition);
int first_cond_timedwait(void *condition, pthread_mutex_t *mutex, const struct timespec *until);
#if defined(__x86_64__)
#define FIRST "@GLIBC_2.2.5"
#else
#define FIRST "@GLIBC_2.17"
#endif
__asm__(".symver first_yield, pthread_yield" FIRST);
__asm__(".symver first_cond_init, pthread_cond_init" FIRST);
__asm__(".symver first_cond_signal, pthread_cond_signal" FIRST);
__asm__(".symver first_cond_timedwait, pthread_cond_timedwait" FIRST);

static const struct timespec past = {0, 1}, invalid = {0, -1};
// Not constants, so that a fortified build checks them at run time.
static volatile size_t one = 1;
static volatile int read_only = O_RDONLY;

static void before_constructors(void)
{
    mark();
}
__attribute__((used, section(".preinit_array"))) static void (*early)(void) = before_constructors;

static void use_files(void)
{
    char data[8] = "";
    struct stat status;
    int fd = open("made", O_RDWR | O_CREAT, 0600), waiting;
    REQUIRE(fstat(fd, &status) == 0 && (status.st_mode & 0777) == 0600);
    REQUIRE(write(fd, "abc", 3) == 3 && writev(fd, &(struct iovec){"de", 2}, 1) == 2);
    REQUIRE(pread64(fd, data, one, 1) == 1 && data[0] == 'b' && fsync(fd) == 0);
    REQUIRE(ftruncate(fd, 4) == 0 && fcntl(fd, F_DUPFD, 50) == 50 && close(dup(fd)) == 0);
    REQUIRE(read(openat(AT_FDCWD, "made", read_only), data, one) == 1 && data[0] == 'a');
    REQUIRE(ioctl(open("made", read_only), FIONREAD, &waiting) == 0 && waiting == 4);
    REQUIRE(close(-1) == -1 && errno == EBADF);
    void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    REQUIRE(mprotect(page, 1, PROT_NONE) == 0 && munmap(page, 1) == 0 && brk(sbrk(0)) == 0);
    REQUIRE(errno == EBADF);
}

static void use_sockets(void)
{
    char data[8] = "";
    struct sockaddr_un address = {AF_UNIX, "socket"};
    struct msghdr message = {.msg_iov = &(struct iovec){data, 1}, .msg_iovlen = 1};
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(bind(server, (void *)&address, sizeof address) == 0 && listen(server, 1) == 0);
    REQUIRE(connect(client, (void *)&address, sizeof address) == 0);
    int peer = accept(server, NULL, NULL);
    REQUIRE(send(client, "ab", 2, 0) == 2 && sendmsg(client, &message, 0) == 1);
    struct pollfd ready[] = {{peer, POLLIN}};
    REQUIRE(poll(ready, one, 0) == 1 && recv(peer, data, one, 0) == 1);
    REQUIRE(recvfrom(peer, data, one, 0, NULL, NULL) == 1 && recvmsg(peer, &message, 0) == 1);
    REQUIRE(shutdown(peer, SHUT_RDWR) == 0 &&
            select(0, NULL, NULL, NULL, &(struct timeval){0}) == 0);
    REQUIRE(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 0) == 0);
}

static void *lock_and_end(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void use_mutexes(void)
{
    pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER, old_condition;
    REQUIRE(pthread_mutex_timedlock(&mutex, &past) == 0 && pthread_mutex_lock(&mutex) == EDEADLK);
    REQUIRE(pthread_mutex_trylock(&mutex) == EBUSY);
    REQUIRE(pthread_cond_signal(&condition) == 0 && pthread_cond_broadcast(&condition) == 0);
    REQUIRE(pthread_cond_timedwait(&condition, &mutex, &past) == ETIMEDOUT);
    // The first kind is one pointer, after which nothing may be touched.
    memset(&old_condition, -1, sizeof old_condition);
    REQUIRE(first_cond_init(&old_condition, NULL) == 0 && first_cond_signal(&old_condition) == 0);
    REQUIRE(first_cond_timedwait(&old_condition, &mutex, &past) == ETIMEDOUT);
    REQUIRE(pthread_mutex_unlock(&mutex) == 0 && pthread_cond_wait(&condition, &mutex) == EPERM);

    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &robust);
    REQUIRE(pthread_join(start_thread(lock_and_end, &mutex), NULL) == 0);
    REQUIRE(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_unlock(&mutex) == 0);
}

static void use_other_locks(void)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    REQUIRE(pthread_rwlock_timedrdlock(&lock, &invalid) == EINVAL);
    REQUIRE(pthread_rwlock_rdlock(&lock) == 0 && pthread_rwlock_trywrlock(&lock) == EBUSY);
    REQUIRE(pthread_rwlock_timedwrlock(&lock, &past) == ETIMEDOUT);
    REQUIRE(pthread_rwlock_unlock(&lock) == 0 && pthread_rwlock_wrlock(&lock) == 0);
    REQUIRE(pthread_rwlock_tryrdlock(&lock) == EBUSY);

    pthread_spinlock_t spin;
    pthread_spin_init(&spin, 0);
    REQUIRE(pthread_spin_lock(&spin) == 0 && pthread_spin_trylock(&spin) == EBUSY);
    REQUIRE(pthread_spin_unlock(&spin) == 0);

    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    REQUIRE(sem_trywait(&semaphore) == -1 && errno == EAGAIN);
    REQUIRE(sem_timedwait(&semaphore, &past) == -1 && errno == ETIMEDOUT);
    REQUIRE(sem_post(&semaphore) == 0 && sem_wait(&semaphore) == 0 && errno == ETIMEDOUT);

    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 1);
    REQUIRE(pthread_barrier_wait(&barrier) != 0);
    int word = 0;
    REQUIRE(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &past) == -1 && errno == ETIMEDOUT);
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
}

static void use_threads(void)
{
    pthread_t thread = start_thread(sleep_for_ever, NULL);
    REQUIRE(pthread_kill(thread, 0) == 0 && pthread_tryjoin_np(thread, NULL) == EBUSY);
    REQUIRE(pthread_timedjoin_np(thread, NULL, &past) == ETIMEDOUT);
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    REQUIRE(first_yield() == 0 && sleep(0) == 0 && usleep(1) == 0 && nanosleep(&past, NULL) == 0);
    REQUIRE(clock_nanosleep(CLOCK_MONOTONIC, 0, &invalid, NULL) == EINVAL);
}

int main(void)
{
    use_files();
    use_sockets();
    use_mutexes();
    use_other_locks();
    use_threads();
    return 0;
}
