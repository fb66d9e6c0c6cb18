#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MOST_THREADS = 64 };

typedef struct {
    void (*task)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
} Tasks;

size_t core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static void *do_tasks(void *context) {
    Tasks *tasks = context;
    for (size_t index = tasks->next++; index < tasks->count; index = tasks->next++) {
        tasks->task(tasks->context, index);
    }
    return NULL;
}

void parallel_each(size_t count, void (*task)(void *context, size_t index), void *context) {
    Tasks tasks = {.task = task, .context = context, .count = count};
    size_t wanted = count < core_count() ? count : core_count(), started = 0;
    pthread_t threads[MOST_THREADS];
    while (started + 1 < wanted && started < MOST_THREADS &&
           pthread_create(&threads[started], NULL, do_tasks, &tasks) == 0) {
        started++;
    }
    do_tasks(&tasks); // This thread works too, and is enough if no other could be started.
    while (started) {
        pthread_join(threads[--started], NULL);
    }
}
