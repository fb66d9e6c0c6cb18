/** What the harnesses share. Each is built for libFuzzer, and with replay.c for the tests. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/** Tries one input, and aborts if a promise is broken. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "broken: %s\n", #condition), abort()))
