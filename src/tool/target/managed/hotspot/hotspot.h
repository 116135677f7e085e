/* hotspot.h: Java frames, by the description of its own structures that HotSpot exports.
 *
 * All generated code lies in blobs of the code cache. An interpreted frame holds its method and
 * its place in the bytecode. A compiled method records its frame's size, and at each call, the
 * methods inlined there. */
#pragma once

#include "tool/target/managed/managed.h"

managed_runtime hotspot_add_source;
