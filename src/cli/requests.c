#include "cli/requests.h"

#include "fs/path.h"
#include "recipe/builtin.h"

Exit requests_load(Arena *arena, const char *reference, const Recipe **recipe, Error *error) {
    reference = path_expand_home(arena, reference);
    *recipe = recipe_load(arena, reference, error);
    return *recipe                                                  ? EXIT_DONE
           : recipe_is_file(reference) || builtin_recipe(reference) ? EXIT_FAILED
                                                                    : EXIT_USAGE;
}

Exit requests_read(const Invocation *invocation, Requests *requests, Settings *shared,
                   Error *error) {
    Arena *arena = invocation->arena;
    VEC_EACH (given, invocation->options) {
        Settings *settings = requests->count ? &VEC_LAST(*requests)->settings : shared;
        if (same(given->name, "patch")) {
            Request request = {0};
            Exit exit = requests_load(arena, given->value, &request.recipe, error);
            if (exit != EXIT_DONE) {
                return exit;
            }
            VEC_PUSH(arena, *requests, request);
        } else if (same(given->name, "ranks")) {
            VEC_PUSH(arena, *settings, (Setting){"ranks", given->value});
        } else if (same(given->name, "set")) {
            Str value = str(given->value);
            Str key = str_cut(&value, '=');
            if (!strchr(given->value, '=')) {
                error_set(error, "write --set KEY=VALUE", "--set %s has no value", given->value);
                return EXIT_USAGE;
            }
            VEC_PUSH(arena, *settings, (Setting){str_copy(arena, key), value.data});
        }
    }
    return EXIT_DONE;
}
