/** The user's side of a capture. */
#pragma once

typedef struct {
    void (*show_progress)(const char *line);
    void (*print_notice)(const char *line); ///< A line that stays, also where there is no terminal.
    /** How often the user has asked to stop. Once ends the recording; twice abandons all work. */
    int (*interruptions)(void);
} CaptureCallbacks;
