/* status_line.h: the terminal's last line, as a place for news that will be erased. */
#pragma once

#include <stdbool.h>

// Whether standard error is a terminal that can erase a line.
bool status_line_exists(void);

// Replaces the line with as much of the text as fits.
void status_line_draw(const char *text);
void status_line_erase(void);
