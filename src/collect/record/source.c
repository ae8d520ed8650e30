#include "collect/record/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "collect/record/decoder.h"

// More cannot be lost in one run, so a greater count is damage.
#define PLAUSIBLE_COUNT (UINT64_C(1) << 48)

typedef struct {
    sonde_ring_reader reader;
    sonde_ring_context context;
    uint64_t dropped; // As last reported.
} ring_state;

struct sonde_source {
    sonde_session *session;
    sonde_arena arena;
    sonde_decoder decoder;
    GArray *rings; // Of ring_state, for the slots in use.
    uint64_t losses[SONDE_LOSS_COUNT];
    bool is_damaged;
};

static const struct {
    sonde_problem_kind kind;
    const char *cause, *message;
} losses[SONDE_LOSS_COUNT] = {
    [SONDE_LOSS_NO_SLOT] = {SONDE_PROBLEM_LOST, "too_many_threads",
                            "a process had more threads at once than it had rings"},
    [SONDE_LOSS_NO_DEFINITION] = {SONDE_PROBLEM_LOST, "too_many_definitions",
                                  "a process defined too many queues or kinds of event"},
    [SONDE_LOSS_NESTED] = {SONDE_PROBLEM_LOST, "nested_signals",
                           "signal handlers interrupted each other while recording a call"},
    [SONDE_LOSS_CHILD] = {SONDE_PROBLEM_INCOMPLETE, "child_not_connected",
                          "a forked process could not reach the recorder: it had no descriptor "
                          "to spare, or had another user or network namespace"},
};

// Without the seal, the target could shrink the file and so crash the controller.
static bool is_sound(int memory, sonde_layout layout)
{
    struct stat status;
    int seals = fcntl(memory, F_GET_SEALS);
    return layout.slot_count <= SONDE_MAX_SLOTS && layout.block_count <= SONDE_POOL_BLOCKS &&
           layout.definition_words <= SONDE_MAX_DEFINITION_WORDS && seals >= 0 &&
           seals & F_SEAL_SHRINK && fstat(memory, &status) == 0 &&
           (size_t)status.st_size >= sonde_arena_size(layout);
}

sonde_source *sonde_source_open(sonde_threads *threads, int memory, sonde_layout layout)
{
    if (!is_sound(memory, layout)) {
        errno = EPROTO;
        return NULL;
    }
    void *mapping =
        mmap(NULL, sonde_arena_size(layout), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, sonde_arena_size(layout), MADV_DONTDUMP);
    sonde_source *source = g_new0(sonde_source, 1);
    source->session = threads->session;
    source->arena = sonde_arena_at(mapping, layout);
    source->rings = g_array_new(FALSE, TRUE, sizeof(ring_state));
    sonde_decoder_init(&source->decoder, threads, &source->arena);
    return source;
}

void sonde_source_set_state(sonde_source *source, sonde_arena_state state)
{
    source->arena.header->state = state;
}

static sonde_ring *shared_ring(const sonde_source *source, size_t index)
{
    return &source->arena.header->slots[index / SONDE_RINGS_PER_SLOT]
                .rings[index % SONDE_RINGS_PER_SLOT];
}

static uint64_t drain_ring(sonde_source *source, sonde_ring *ring, ring_state *state)
{
    uint64_t start = state->reader.position, end = sonde_ring_end(ring);
    const uint64_t *words;
    uint32_t count;
    while ((words = sonde_ring_read(&source->arena.pool, ring, &state->reader, end, &count)))
        source->is_damaged |= !sonde_decoder_read(&source->decoder, &state->context, words, count);
    source->is_damaged |= state->reader.damaged;
    return state->reader.position - start;
}

uint64_t sonde_source_drain(sonde_source *source)
{
    uint32_t slots = source->arena.header->slots_used;
    uint32_t rings = MIN(slots, source->arena.layout.slot_count) * SONDE_RINGS_PER_SLOT;
    source->is_damaged |= slots > source->arena.layout.slot_count || rings < source->rings->len;
    if (rings > source->rings->len)
        g_array_set_size(source->rings, rings);
    uint64_t words = 0;
    for (uint32_t i = 0; i < source->rings->len; i++)
        words += drain_ring(source, shared_ring(source, i),
                            &g_array_index(source->rings, ring_state, i));
    return words;
}

// By how much a counter in the arena has grown since it was last looked at.
static uint64_t growth(sonde_source *source, uint64_t now, uint64_t *before)
{
    if (now < *before || now > PLAUSIBLE_COUNT) {
        source->is_damaged = true;
        return 0;
    }
    uint64_t grown = now - *before;
    *before = now;
    return grown;
}

void sonde_source_publish(sonde_source *source)
{
    sonde_writer *writer = source->session->writer;
    uint64_t dropped = 0;
    for (uint32_t i = 0; i < source->rings->len; i++)
        dropped += growth(source, shared_ring(source, i)->dropped,
                          &g_array_index(source->rings, ring_state, i).dropped);
    if (dropped)
        sonde_writer_problem(writer, SONDE_PROBLEM_LOST, "ring_full", dropped,
                             "events came faster than they could be saved; raise --osrt-threshold, "
                             "trace less with -t, or leave a CPU free for the recorder");
    for (int i = 0; i < SONDE_LOSS_COUNT; i++) {
        uint64_t count = growth(source, source->arena.header->losses[i], &source->losses[i]);
        if (count)
            sonde_writer_problem(writer, losses[i].kind, losses[i].cause, count, losses[i].message);
    }
    if (source->is_damaged)
        sonde_writer_problem(writer, SONDE_PROBLEM_INCOMPLETE, "arena_damaged", 0,
                             "a process wrote over the memory that it shares with the recorder");
    sonde_definitions_publish_clocks(&source->decoder.definitions);
}

static void write_unfinished(sonde_source *source, int64_t end_ns)
{
    for (uint32_t i = 0; i < source->rings->len / SONDE_RINGS_PER_SLOT; i++) {
        const sonde_slot *slot = &source->arena.header->slots[i];
        int32_t tid = slot->tid;
        for (int depth = 0; tid > 0 && depth < SONDE_MAX_OPEN_CALLS; depth++)
            sonde_decoder_open_call(&source->decoder, tid, &slot->open[depth], end_ns);
    }
    sonde_decoder_open_ranges(&source->decoder, end_ns);
}

void sonde_source_close(sonde_source *source, int64_t end_ns, bool has_ended)
{
    sonde_session *session = source->session;
    sonde_source_set_state(source, SONDE_ARENA_CLOSED);
    sonde_source_drain(source);
    write_unfinished(source, end_ns);
    int64_t pending = source->arena.header->pending;
    if (has_ended && pending > 0 && pending < (int64_t)PLAUSIBLE_COUNT)
        sonde_writer_problem(session->writer, SONDE_PROBLEM_LOST, "device_work_pending", pending,
                             "a process ended before its device had reported on all its work");
    sonde_source_publish(source);
    int64_t error_ns = sonde_definitions_publish_clocks(&source->decoder.definitions);
    session->device_clock_error_ns = MAX(session->device_clock_error_ns, error_ns);

    sonde_decoder_clear(&source->decoder);
    g_array_unref(source->rings);
    munmap(source->arena.header, sonde_arena_size(source->arena.layout));
    g_free(source);
}
