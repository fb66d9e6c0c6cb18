/** Reading a command line against the tables of commands and options. */
#pragma once

#include "cli/command.h"

/**
 * Reads the words after the program's name. After a mistake it still reads the rest, so that
 * --help, --color and --format hold for the error too. The error is about the first mistake.
 */
bool invocation_parse(Invocation *invocation, Strings words, Error *error);
