/** Sixteen bytes at a time, through the compiler's vectors: SSE2 or NEON. */
#pragma once

#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { LANES = 16 };
typedef uint8_t Lanes __attribute__((vector_size(LANES)));

/** Reads LANES bytes from any address. */
static inline Lanes lanes_load(const char *bytes) {
    Lanes lanes;
    memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
}

/** For the result of a comparison: a bit for each lane in which it held, the first lowest. */
static inline unsigned lanes_mask(Lanes held) {
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)held);
#else
    unsigned mask = 0;
    uint64_t halves[2];
    memcpy(halves, &held, sizeof halves);
    for (unsigned half = 0; half < 2; half++) {
        // Little-endian: the product gathers the top bit of each byte in the top byte.
        mask |= (unsigned)((halves[half] & 0x8080808080808080U) * 0x0002040810204081U >> 56)
                << 8 * half;
    }
    return mask;
#endif
}
