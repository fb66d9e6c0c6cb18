#include "trace/read/rank.h"

#include "fs/path.h"

#include <ctype.h>

/** The number after the first `word` that starts a word of `name`, as in `rank-3` or `rank_3`. */
static int64_t number_after(Str name, const char *word) {
    for (size_t at = 0; (at = str_find(name, at, str(word))) != NOT_FOUND; at++) {
        Str rest = str_from(name, at + strlen(word));
        if (!str_take(&rest, "-")) {
            str_take(&rest, "_");
        }
        int64_t number;
        if ((at == 0 || !isalpha((uint8_t)name.data[at - 1])) && str_take_number(&rest, &number)) {
            return number;
        }
    }
    return UNKNOWN;
}

int64_t rank_in_name(const char *path) {
    Str name = str(path_name(path));
    int64_t rank = number_after(name, "rank");
    return rank == UNKNOWN ? number_after(name, "TP-") : rank; // The second is SGLang's.
}

/** torch_npu writes `ASCEND_PROFILER_OUTPUT/trace_view.json` and `profiler_info_N.json`. */
static int64_t rank_of_torch_npu(Arena *arena, const char *path) {
    const char *above = path_join(arena, path_folder(arena, path), "..");
    Strings names = path_list(arena, above, "profiler_info_*.json");
    return names.count == 1 ? number_after(str(path_name(names.items[0])), "info") : UNKNOWN;
}

int64_t rank_by_path(const char *path) {
    AUTO_ARENA arena = {0};
    int64_t rank = rank_in_name(path);
    if (rank == UNKNOWN && same(path_name(path), "trace_view.json")) {
        rank = rank_of_torch_npu(&arena, path);
    }
    // A folder such as `run_on_rank0` may hold any rank's trace, but `rank_0` is that rank's own.
    const char *folder = path_name(path_folder(&arena, path));
    if (rank == UNKNOWN && str_starts(str(folder), "rank")) {
        rank = number_after(str(folder), "rank");
    }
    return rank;
}
