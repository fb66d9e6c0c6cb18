// Loading a recipe, and running it on its own tests.
#include "patch/edit/recipe_test.h"
#include "patching.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_ARENA arena = {0};
    Error error;
    const Recipe *recipe =
        recipe_parse(&arena, "fuzzed.yaml", (Str){(const char *)data, size}, &error);
    if (!recipe) {
        REQUIRE(error.file[0] && error.line && error.message[0] && error.help[0]);
        return 0;
    }
    VEC_EACH (test, value_items(&recipe->root, "tests")) {
        Str diff;
        // Whatever the recipe, what it did can be undone.
        REQUIRE(recipe_test_run(&arena, recipe, test, &diff, &error) ||
                !str_starts(str(error.message), "revert did not"));
    }
    return 0;
}
