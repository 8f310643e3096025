#pragma once

#include <string>
#include <string_view>

namespace lochan {

std::string sha256_hex(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);  // As bytes.

std::string to_base64(std::string_view bytes);

// Takes the same time wherever the two differ.
bool equal_secrets(std::string_view a, std::string_view b);

}  // namespace lochan
