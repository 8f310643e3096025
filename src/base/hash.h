#pragma once

#include <string>
#include <string_view>

namespace lochan {

std::string sha256_hex(std::string_view bytes);

// Takes the same time wherever the two differ.
bool equal_secrets(std::string_view a, std::string_view b);

}  // namespace lochan
