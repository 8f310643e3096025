#pragma once

#include <string_view>

namespace lochan {

std::string_view version();

}  // namespace lochan
