#include "capture/nvidia_smi.h"

#include "base/clock.h"
#include "fs/file.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_RUN_SECONDS = 5, LARGEST_OUTPUT = 1 << 20 };

bool smi_start(SmiRun *run, const char *query) {
    const char *words[] = {"nvidia-smi", query, "--format=csv,noheader,nounits", NULL};
    // Unlike a pipe, a file need not be read while the program runs.
    int output = memfd_create("nvidia-smi", MFD_CLOEXEC);
    if (output < 0) {
        return false;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    // In its own process group, nvidia-smi misses Ctrl-C, and can be killed with its children.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child;
    int code = posix_spawnp(&child, words[0], &actions, &attributes, (char **)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) {
        close(output);
        return false;
    }
    *run = (SmiRun){.child = child, .output = output, .began_at = clock_now()};
    return true;
}

SmiOutcome smi_poll(Arena *arena, SmiRun *run, Str *rows) {
    int status = 0;
    pid_t ended = waitpid(run->child, &status, WNOHANG);
    if (!ended && clock_now() < run->began_at + LONGEST_RUN_SECONDS) {
        return SMI_RUNNING;
    }
    if (!ended) {
        smi_stop(run);
        return SMI_HUNG;
    }
    AUTO_FD output = run->output;
    *run = (SmiRun){0};
    bool ok = ended > 0 && status == 0 && lseek(output, 0, SEEK_SET) == 0 &&
              fd_read_all(arena, output, LARGEST_OUTPUT, rows);
    return ok ? SMI_DONE : SMI_FAILED;
}

void smi_stop(SmiRun *run) {
    if (run->child) {
        // We do not wait for the child, since it cannot die while it is stuck in the driver.
        kill(-run->child, SIGKILL);
        close(run->output);
    }
    *run = (SmiRun){0};
}
