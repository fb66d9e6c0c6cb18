// A run touches some hundreds of new pages, and a fault for each is a large part of its time. So
// the heap keeps what is freed, holds the copies of an ordinary file too, and goes on in a huge
// page, which takes a single fault. Where the kernel gives none, it has small pages as usual.
#include "base/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

void heap_prepare(void) {
#if defined(__GLIBC__) && !defined(SANITIZED)
    enum { HUGE_PAGE = 2 << 20, ROOM = 2 * HUGE_PAGE, LARGEST_IN_HEAP = ROOM + (64 << 10) };
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
    mallopt(M_TRIM_THRESHOLD, 2 * ROOM);
    // Any such room holds one whole, aligned huge page.
    static char *volatile room; // Never freed.
    room = malloc(ROOM);
    if (!room) {
        return;
    }
    size_t lead = HUGE_PAGE - (uintptr_t)room % HUGE_PAGE;
    if (madvise(room + lead, HUGE_PAGE, MADV_HUGEPAGE) != 0) {
        lead = 1;
    }
    // What lies before the page stays taken, and is never touched, so it costs no memory.
    char *shrunk = realloc(room, lead);
    room = shrunk ? shrunk : room;
#endif
}
