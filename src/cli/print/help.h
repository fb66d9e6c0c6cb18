/** The text of --help, made from the command tables. */
#pragma once

#include "cli/command.h"

/** Prints the command's help; for the default command, with the list of all the others. */
void help_print(Arena *arena, const Command *command);
