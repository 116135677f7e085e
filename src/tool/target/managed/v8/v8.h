/* v8.h: JavaScript frames of Node, by the v8dbg_* constants that it exports.
 *
 * All of V8's code keeps a frame pointer, and a JavaScript frame holds its function. The line
 * comes from the frame's place in its bytecode, or from the tables of its compiled code. */
#pragma once

#include "tool/target/managed/managed.h"

managed_runtime v8_add_source;
managed_frame_reader v8_read_frames;
