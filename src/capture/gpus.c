/*
 * nvidia-smi lists every GPU that it can see, and some may be another job's. The server's are those
 * on which it lists a worker's pid. In a container it often lists no pid, or the host's. Then they
 * are all the server's if the container has as many GPUs, all in use, as it has workers on CUDA.
 * In any other case, and if a worker is on another machine, nothing is said.
 */
#include "capture/gpus.h"

#include "base/clock.h"
#include "base/json_write.h"
#include "fs/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define GPU_QUERY(reasons)                                                                         \
    "--query-gpu=uuid,index,memory.used,utilization.gpu,clocks.sm,clocks.max.sm," reasons ",name"

static const char *const QUERIES[] = {
    [QUERY_USERS] = "--query-compute-apps=pid,gpu_uuid",
    [QUERY_GPUS] = GPU_QUERY("clocks_event_reasons.active"),
    [QUERY_GPUS_OF_OLD_DRIVER] = GPU_QUERY("clocks_throttle_reasons.active"),
};

/** The bits are those of nvml.h. The others, such as that of an idle GPU, are no fault. */
static const struct {
    uint64_t bits;
    const char *name;
} REASONS[] = {
    {0x02, "clock setting"}, {0x04, "power cap"},          {0x08, "hardware slowdown"},
    {0x10, "sync boost"},    {0x20 | 0x40, "temperature"}, {0x80, "power brake"},
};

enum {
    SECONDS_BETWEEN_READINGS = 1, ///< nvidia-smi's utilisation covers the last second or less.
    MEGABYTES_IN_USE = 100,       ///< A CUDA context alone takes more.
    MOST_GPUS = 64,
    LARGEST_VALUE = 1 << 30,
};

typedef VEC(const Process *) Workers;

static Str take_value(Str *row) {
    return str_trim(str_cut(row, ','));
}

/** NO_NUMBER for anything else, such as `[N/A]`. */
static int64_t take_number(Str *row) {
    int64_t number;
    bool is_number = str_to_int(take_value(row), &number) && number >= 0 && number < LARGEST_VALUE;
    return is_number ? number : NO_NUMBER;
}

static void add_user(Gpus *gpus, Str row) {
    int64_t pid = take_number(&row);
    VEC_PUSH(gpus->arena, gpus->users, (GpuUser){pid, str_copy(gpus->arena, take_value(&row))});
}

static Gpu *find_gpu(Gpus *gpus, Str uuid) {
    VEC_EACH (gpu, gpus->all) {
        if (str_is(uuid, gpu->uuid)) {
            return gpu;
        }
    }
    VEC_PUSH(gpus->arena, gpus->all, (Gpu){.uuid = str_copy(gpus->arena, uuid)});
    return VEC_LAST(gpus->all);
}

static uint64_t throttling_reasons(Str mask) {
    uint64_t bits = strtoull(mask.data, NULL, 16), known = 0;
    for (size_t i = 0; i < COUNT_OF(REASONS); i++) {
        known |= bits & REASONS[i].bits;
    }
    return known;
}

static void add_reading(Gpus *gpus, Str row) {
    Str uuid = take_value(&row);
    if (!str_starts(uuid, "GPU-") || gpus->all.count > MOST_GPUS) {
        return; // Warnings come on standard output too.
    }
    Gpu *gpu = find_gpu(gpus, uuid);
    gpu->index = take_number(&row);
    gpu->megabytes_used = take_number(&row);
    int64_t busy = take_number(&row);
    int64_t mhz = take_number(&row);
    gpu->max_mhz = take_number(&row);
    Str mask = take_value(&row);
    gpu->name = gpu->name ? gpu->name : str_copy(gpus->arena, str_trim(row));
    if (busy == NO_NUMBER || busy > 100) {
        return;
    }
    gpu->readings++;
    gpu->busy_percent += busy;
    if (mhz == NO_NUMBER || !str_starts(mask, "0x")) {
        return;
    }
    gpu->tells_throttling = true;
    uint64_t reasons = throttling_reasons(mask);
    if (busy && reasons) {
        gpu->throttled_readings++;
        gpu->throttled_mhz += mhz;
        gpu->reasons |= reasons;
    }
}

/** Only CUDA opens this device, and not a program that merely lists the GPUs. */
static bool is_on_cuda(const Process *process) {
    AUTO_ARENA arena = {0};
    AUTO_FD folder = open(format(&arena, "/proc/%d/fd", process->local_pid), O_RDONLY | O_CLOEXEC);
    Strings names;
    if (folder < 0 || !entry_list(&arena, folder, &names)) {
        return false;
    }
    VEC_EACH (name, names) {
        char target[PATH_MAX];
        ssize_t len = readlinkat(folder, *name, target, sizeof target);
        if (len > 0 && str_ends((Str){target, (size_t)len}, "/nvidia-uvm")) {
            return true;
        }
    }
    return false;
}

static bool is_listed(const Gpus *gpus, const Process *worker, const Gpu *gpu) {
    VEC_EACH (user, gpus->users) {
        if (worker->local_pid && user->pid == worker->local_pid && same(user->uuid, gpu->uuid)) {
            return true;
        }
    }
    return false;
}

static bool has_a_gpu_for_each(const Gpus *gpus, Workers workers) {
    bool has_each = gpus->all.count == workers.count;
    VEC_EACH (gpu, gpus->all) {
        has_each &= gpu->megabytes_used >= MEGABYTES_IN_USE;
    }
    VEC_EACH (worker, workers) {
        // A worker whose own pid differs is in another container, which may see other GPUs.
        has_each = has_each && (*worker)->local_pid == (*worker)->status.pid && is_on_cuda(*worker);
    }
    return has_each;
}

/** Marks the workers' GPUs in `is_theirs`. False unless each worker's is known. */
static bool choose_gpus(const Gpus *gpus, Workers workers, bool *is_theirs) {
    size_t placed = 0;
    VEC_EACH (worker, workers) {
        bool is_placed = false;
        for (size_t i = 0; i < gpus->all.count; i++) {
            if (is_listed(gpus, *worker, &gpus->all.items[i])) {
                is_theirs[i] = is_placed = true;
            }
        }
        placed += is_placed;
    }
    if (placed || !has_a_gpu_for_each(gpus, workers)) {
        return placed == workers.count;
    }
    memset(is_theirs, true, gpus->all.count);
    return true;
}

static void add_mean(Json *json, const char *key, int64_t sum, int64_t count) {
    json_int(json, key, count ? (sum + count / 2) / count : 0, count > 0);
}

static void add_gpu(Json *json, const Gpu *gpu) {
    json_object(json, NULL);
    json_int(json, "index", gpu->index, gpu->index != NO_NUMBER);
    json_string(json, "name", gpu->name);
    json_int(json, "readings", gpu->readings, true);
    add_mean(json, "busy_percent", gpu->busy_percent, gpu->readings);
    json_int(json, "max_mhz", gpu->max_mhz, gpu->max_mhz != NO_NUMBER);
    json_int(json, "throttled_readings", gpu->throttled_readings, gpu->tells_throttling);
    add_mean(json, "throttled_mhz", gpu->throttled_mhz, gpu->throttled_readings);
    json_array(json, "reasons");
    for (size_t i = 0; i < COUNT_OF(REASONS); i++) {
        if (gpu->reasons & REASONS[i].bits) {
            json_string(json, NULL, REASONS[i].name);
        }
    }
    json_end(json);
    json_end(json);
}

/** The JSON of the workers' GPUs, or NULL if they cannot be told from the others. */
static const char *describe_gpus(Arena *scratch, const Gpus *gpus, Workers workers) {
    bool is_theirs[MOST_GPUS + 1] = {0};
    if (!choose_gpus(gpus, workers, is_theirs)) {
        return NULL;
    }
    Json *json = json_open(scratch);
    json_array(json, NULL);
    for (size_t i = 0; i < gpus->all.count; i++) {
        if (is_theirs[i]) {
            add_gpu(json, &gpus->all.items[i]);
        }
    }
    json_end(json);
    return str_copy(gpus->arena, str_trim(json_close(json)));
}

/** The workers that are watched, and that have run the model. */
static Workers find_workers(Arena *arena, Members members) {
    Workers workers = {0};
    VEC_EACH (member, members) {
        if (member->chosen && member->has_called && status_is_worker(&member->process->status)) {
            VEC_PUSH(arena, workers, member->process);
        }
    }
    return workers;
}

/** A server that runs on no GPU needs no explanation. */
static void explain(Gpus *gpus, Workers workers, const char *why) {
    VEC_EACH (worker, workers) {
        if (!gpus->why_unknown && is_on_cuda(*worker)) {
            gpus->why_unknown = why;
        }
    }
}

void gpus_update(Gpus *gpus, Members members, const char **devices) {
    AUTO_ARENA scratch = {0};
    Workers workers = find_workers(&scratch, members);
    if (gpus->query == QUERY_NOTHING || !workers.count) {
        return;
    }
    if (!gpus->run.child) {
        if (clock_now() >= gpus->next_run_at && !smi_start(&gpus->run, QUERIES[gpus->query])) {
            gpus->query = QUERY_NOTHING;
            *devices = NULL;
            explain(gpus, workers, "nvidia-smi cannot be run");
        }
        return;
    }
    Str rows = {0};
    SmiOutcome outcome = smi_poll(&scratch, &gpus->run, &rows);
    if (outcome == SMI_RUNNING) {
        return;
    }
    while (rows.len) {
        (gpus->query == QUERY_USERS ? add_user : add_reading)(gpus, str_cut(&rows, '\n'));
    }
    if (outcome == SMI_HUNG) {
        gpus->query = QUERY_NOTHING;
    } else if (outcome == SMI_FAILED || gpus->query == QUERY_USERS) {
        gpus->query++;
    } else {
        gpus->next_run_at = clock_now() + SECONDS_BETWEEN_READINGS;
        *devices = describe_gpus(&scratch, gpus, workers);
        if (*devices) {
            gpus->why_unknown = NULL;
        } else {
            explain(gpus, workers, "nvidia-smi does not tell which of them the workers use");
        }
    }
    if (gpus->query == QUERY_NOTHING) {
        *devices = NULL; // The readings so far would pass for those of the whole watch.
        gpus->why_unknown = NULL;
        explain(gpus, workers, outcome == SMI_HUNG ? "nvidia-smi hangs" : "nvidia-smi failed");
    }
}

void gpus_stop(Gpus *gpus) {
    smi_stop(&gpus->run);
}
