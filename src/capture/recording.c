#include "capture/recording.h"

#include "base/clock.h"
#include "capture/presence.h"

enum { POLL_MS = 25 };

static bool wait_for_presence(Recording *recording, double began, Error *error) {
    double unknown_until = began;
    for (;;) {
        Presence presence =
            presence_of(recording->processes, recording->control, recording->wish, error);
        double now = clock_now();
        if (presence == PRESENCE_ALL) {
            return true;
        }
        if (presence == PRESENCE_UNKNOWN) {
            unknown_until = now;
        }
        if (presence == PRESENCE_LACKING || now > unknown_until + STATUS_DELAY_SECONDS ||
            now > began + recording->timeout || recording->watcher.interruptions()) {
            return false;
        }
        recording->watcher.show_progress("waiting for a first call, which tells the ranks");
        clock_sleep_ms(POLL_MS);
        if (!processes_refresh(recording->processes, recording->control, error)) {
            return false;
        }
    }
}

bool recording_run(Recording *recording, Error *error) {
    double began = clock_now();
    // There is no second attempt, since each one holds the servers' calls.
    return wait_for_presence(recording, began, error) && attempt_run(recording, began, error);
}
