// Runs a harness on the files that it is given, without libFuzzer.
#include "fs/file.h"
#include "patching.h"

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        AUTO_ARENA arena = {0};
        Error error;
        Str input;
        REQUIRE(file_read(&arena, argv[i], LARGEST_SOURCE, &input, &error));
        // A copy of the exact size, so that reading past the end is caught.
        LLVMFuzzerTestOneInput(memcpy(arena_reserve(&arena, input.len), input.data, input.len),
                               input.len);
    }
    printf("replayed %d\n", argc - 1);
    return 0;
}
