// Writers race one reader over a small pool, so that blocks pass from thread to thread.
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "collect/wire/ring.h"
#include "unit.h"

enum {
    WRITERS = 4,
    RECORDS = 20000,
    BLOCKS = 16,
    LENGTH_BITS = 16,
    LONGEST = 3000,
};

typedef struct {
    sonde_ring ring;
    pthread_t thread;
    unsigned seed;
    uint64_t refused;
    sonde_ring_reader reader;
    uint64_t received;
} channel;

static sonde_pool_state state;
static uint64_t words[BLOCKS * SONDE_BLOCK_WORDS];
static const sonde_pool pool = {&state, words, BLOCKS};

// A record is its number and length, and then words that follow from those and from its writer.
static uint64_t filler(const channel *owner, uint64_t head, uint32_t index)
{
    return head * 31 + index + (uintptr_t)owner;
}

static void *write_records(void *data)
{
    channel *own = data;
    for (uint64_t number = 0; number < RECORDS; number++) {
        uint32_t length = 1 + rand_r(&own->seed) % (number % 64 ? 8 : LONGEST);
        uint64_t *record;
        while (!(record = sonde_ring_reserve(&pool, &own->ring, length, number % 16 == 0))) {
            own->refused++;
            sched_yield();
        }
        record[0] = number << LENGTH_BITS | length;
        for (uint32_t i = 1; i < length; i++)
            record[i] = filler(own, record[0], i);
        sonde_ring_commit(&own->ring, length);
    }
    return NULL;
}

static void check_run(channel *from, const uint64_t *run, uint32_t count)
{
    for (uint32_t at = 0, length; at < count && run[at]; at += length) {
        length = (uint16_t)run[at];
        assert_int_equal(run[at] >> LENGTH_BITS, from->received++);
        assert_in_range(length, 1, count - at);
        for (uint32_t i = 1; i < length; i++)
            assert_int_equal(run[at + i], filler(from, run[at], i));
    }
}

static void every_record_arrives_whole_and_in_order(void **unused)
{
    static channel channels[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        channels[i].seed = i;
        pthread_create(&channels[i].thread, NULL, write_records, &channels[i]);
    }
    for (int finished = 0; finished < WRITERS; sched_yield()) {
        finished = 0;
        for (channel *from = channels; from < channels + WRITERS; from++) {
            uint64_t end = sonde_ring_end(&from->ring);
            const uint64_t *run;
            uint32_t count;
            while ((run = sonde_ring_read(&pool, &from->ring, &from->reader, end, &count)))
                check_run(from, run, count);
            assert_false(from->reader.damaged);
            finished += from->received == RECORDS;
        }
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(channels[i].thread, NULL);
        assert_int_equal(channels[i].ring.dropped, channels[i].refused);
    }
    // Each ring keeps only the block that it is writing.
    assert_int_equal(__builtin_popcountll(state.taken[0]), WRITERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_record_arrives_whole_and_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
