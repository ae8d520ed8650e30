#include "collect/wire/ring.h"

enum {
    ESSENTIAL_SHARE = 16 // One block in this many is kept for essential records.
};

// The lowest free block, which keeps few pages resident, or -1.
static int take_block(sonde_pool_state *state, uint32_t usable)
{
    for (uint32_t first = 0; first < usable; first += SONDE_GROUP_BLOCKS) {
        _Atomic uint64_t *group = &state->taken[first / SONDE_GROUP_BLOCKS];
        uint64_t taken = atomic_load_explicit(group, memory_order_relaxed);
        while (~taken) {
            uint32_t bit = __builtin_ctzll(~taken);
            if (first + bit >= usable)
                return -1;
            // Pairs with release_block: the reader has finished with the words.
            if (atomic_compare_exchange_weak_explicit(group, &taken, taken | UINT64_C(1) << bit,
                                                      memory_order_acquire, memory_order_relaxed))
                return (int)(first + bit);
        }
    }
    return -1;
}

static void release_block(sonde_pool_state *state, uint32_t block)
{
    atomic_fetch_and_explicit(&state->taken[block / SONDE_GROUP_BLOCKS],
                              ~(UINT64_C(1) << block % SONDE_GROUP_BLOCKS), memory_order_release);
}

bool sonde_ring_grow(const sonde_pool *pool, sonde_ring *ring, bool essential)
{
    uint64_t held = ring->limit / SONDE_BLOCK_WORDS -
                    atomic_load_explicit(&ring->released, memory_order_relaxed);
    int block = -1;
    if (essential)
        block = take_block(pool->state, pool->block_count);
    else if (held < SONDE_RING_BLOCKS)
        block = take_block(pool->state, pool->block_count - pool->block_count / ESSENTIAL_SHARE);
    if (block < 0) {
        // There is one writer, so this needs no locked instruction.
        uint64_t dropped = atomic_load_explicit(&ring->dropped, memory_order_relaxed);
        atomic_store_explicit(&ring->dropped, dropped + 1, memory_order_relaxed);
        return false;
    }

    uint64_t written = atomic_load_explicit(&ring->written, memory_order_relaxed);
    if (written < ring->limit)
        pool->words[(size_t)ring->block * SONDE_BLOCK_WORDS + written % SONDE_BLOCK_WORDS] = 0;
    if (ring->limit == 0)
        ring->first_block = block;
    else
        pool->state->next[ring->block] = block;
    ring->block = block;
    sonde_ring_commit(ring, ring->limit - written);
    ring->limit += SONDE_BLOCK_WORDS;
    return true;
}

uint32_t sonde_pool_shrink(const sonde_pool *pool, uint32_t count, uint32_t keep)
{
    while (count > 0) {
        uint32_t group = (count - 1) / SONDE_GROUP_BLOCKS;
        uint64_t unused = 0;
        if (group * SONDE_GROUP_BLOCKS < keep ||
            !atomic_compare_exchange_strong(&pool->state->taken[group], &unused, UINT64_MAX))
            break;
        count = group * SONDE_GROUP_BLOCKS;
    }
    return count;
}

static void follow_chain(const sonde_pool *pool, sonde_ring *ring, sonde_ring_reader *reader)
{
    if (reader->position == 0) {
        reader->block = ring->first_block;
        return;
    }
    uint32_t finished = reader->block;
    reader->block = pool->state->next[finished];
    release_block(pool->state, finished);
    atomic_store_explicit(&ring->released, reader->position / SONDE_BLOCK_WORDS,
                          memory_order_relaxed);
}

const uint64_t *sonde_ring_read(const sonde_pool *pool, sonde_ring *ring, sonde_ring_reader *reader,
                                uint64_t end, uint32_t *words)
{
    if (reader->damaged || end == reader->position)
        return NULL;
    uint64_t waiting = end - reader->position;
    uint32_t offset = reader->position % SONDE_BLOCK_WORDS;
    if (offset == 0)
        follow_chain(pool, ring, reader);
    if (reader->block >= pool->block_count ||
        waiting > (uint64_t)pool->block_count * SONDE_BLOCK_WORDS) {
        reader->damaged = true;
        return NULL;
    }
    *words = waiting < SONDE_BLOCK_WORDS - offset ? waiting : SONDE_BLOCK_WORDS - offset;
    reader->position += *words;
    return pool->words + (size_t)reader->block * SONDE_BLOCK_WORDS + offset;
}
