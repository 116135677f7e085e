/* midway.h: enters a large compressed .debug_info just before the unit that is wanted.
 *
 * deflate_entry.h gives true bytes from about the right place. The next unit among them says where
 * exactly that is: its root must cover just the addresses that .debug_aranges lists for one unit
 * and no other, and its size must be just the distance from that unit to the next. Where that is
 * not shown, the stream is read on from where it was. */
#pragma once

#include "engine/dwarf/dwarf.h"

// Does nothing where it would not pay.
void midway_offer(struct dwarf *dwarf);
