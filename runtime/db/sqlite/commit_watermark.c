#include "db/sqlite/commit_watermark.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COMMIT_COUNT_BITS = 38, STORE_ID_BITS = 24 };

// Allocates the file's blocks first: on a full disk, a write to a mapped hole raises SIGBUS.
CommitWatermark *commit_watermark_open(int peers_fd) {
    bool is_allocated = lseek(peers_fd, 0, SEEK_END) >= (off_t)sizeof(CommitWatermark);
    errno = is_allocated ? 0 : posix_fallocate(peers_fd, 0, sizeof(CommitWatermark));
    void *mapped = errno
                       ? MAP_FAILED
                       : mmap(NULL, sizeof(CommitWatermark), PROT_READ | PROT_WRITE, MAP_SHARED, peers_fd, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

void commit_watermark_close(CommitWatermark *watermark) {
    munmap((void *)watermark, sizeof *watermark);
}

bool commit_sequence_is_same_store(CommitSequence a, CommitSequence b) {
    return a && a >> COMMIT_COUNT_BITS == b >> COMMIT_COUNT_BITS;
}

// Processes call fsync in any order, and one may still be using a store that has been deleted.
void commit_watermark_advance(CommitWatermark *watermark, CommitSequence sequence) {
    CommitSequence current = *watermark;
    while (commit_sequence_is_same_store(current, sequence) && current < sequence &&
           !atomic_compare_exchange_weak(watermark, &current, sequence))
        continue;
}

CommitSequence commit_sequence_read(Store *store) {
    return store_execute_plain(store, "SELECT number FROM commit_sequence");
}

CommitSequence commit_sequence_increment(Store *store) {
    store_execute_plain(store, "UPDATE commit_sequence SET number = number + 1");
    return commit_sequence_read(store);
}

void commit_sequence_write(Store *store, CommitSequence sequence) {
    store_execute(store, "UPDATE commit_sequence SET number = ?1", INTEGER(sequence));
}

void commit_sequence_init(Store *store) {
    if (!commit_sequence_read(store))
        commit_sequence_write(store, (CommitSequence)g_random_int_range(1, 1 << STORE_ID_BITS)
                                         << COMMIT_COUNT_BITS);
}
