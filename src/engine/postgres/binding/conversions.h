// The casts between plain types that are not the engine's own.
#pragma once

#include "engine/postgres/binding/kernel.h"

namespace lochan::engine::pg {

// These are null where there is none. Those from and to text are the types' input and output.
const Kernel* find_conversion(Type from, Type to);
const Kernel* find_receiver(Type to);  // From the binary form.

}  // namespace lochan::engine::pg
