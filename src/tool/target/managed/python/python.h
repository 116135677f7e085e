/* python.h: CPython's frames, spliced in at the native frames that evaluate them.
 *
 * Each entry into the interpreter leaves a record on the C stack, which the chain of Python frames
 * passes through. So the frames of one entry belong to the native frame that holds its record,
 * and no symbol of the interpreter's code is needed. */
#pragma once

#include "tool/target/managed/managed.h"

managed_runtime python_add_source;
managed_frame_reader python_read_frames;
