/* summary_view.h: the answer of `inquest reduce` as a document, made from its JSON. */
#pragma once

#include "tool/share/view/view.h"

view view_reduce;
