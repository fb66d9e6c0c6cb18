#include "trace/scrub.h"

#include "base/lanes.h"

static void scrub_bytewise(Scrubber *scrubber, char *bytes, size_t len) {
    for (size_t i = 0; i < len; i++) {
        uint8_t byte = (uint8_t)bytes[i];
        scrubber->saw_high_bytes |= byte >= 0x80;
        scrubber->zeros = byte ? 0 : scrubber->zeros + 1;
        bool bad_escape = scrubber->escaped && (!byte || !strchr("\"\\/bfnrtu", byte));
        if ((bad_escape || (scrubber->in_string && byte < ' ')) &&
            scrubber->zeros < SHORTEST_HOLE) {
            bytes[i] = bad_escape ? '\\' : '?';
            scrubber->replaced++;
        }
        scrubber->in_string ^= byte == '"' && !scrubber->escaped;
        scrubber->escaped = scrubber->in_string && byte == '\\' && !scrubber->escaped;
    }
}

void scrub(Scrubber *scrubber, char *bytes, size_t len) {
    size_t at = 0;
    for (; at + LANES <= len; at += LANES) {
        Lanes lanes = lanes_load(bytes + at);
        // A running XOR of the quotes gives a bit for each byte that is inside a string.
        unsigned inside = lanes_mask((Lanes)(lanes == '"')) ^ scrubber->in_string;
        for (unsigned shift = 1; shift < LANES; shift *= 2) {
            inside ^= inside << shift;
        }
        if (scrubber->escaped || lanes_mask((Lanes)((lanes == '\\') | (lanes >= 0x80))) ||
            (lanes_mask((Lanes)(lanes < ' ')) & inside)) {
            scrub_bytewise(scrubber, bytes + at, LANES);
        } else {
            scrubber->in_string = inside >> (LANES - 1) & 1;
            scrubber->zeros = 0;
        }
    }
    scrub_bytewise(scrubber, bytes + at, len - at);
}
