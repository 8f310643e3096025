#include "base/version.h"

namespace lochan {

std::string_view version() { return LOCHAN_VERSION; }

}  // namespace lochan
