#pragma once

#include <nlohmann/json_fwd.hpp>

namespace lochan {

using Json = nlohmann::json;

}  // namespace lochan
