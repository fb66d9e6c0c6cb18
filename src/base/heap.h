/** Settings of the C library's allocator. */
#pragma once

/** Tunes the heap for a run of a few milliseconds. It changes nothing but time and memory. */
void heap_prepare(void);
