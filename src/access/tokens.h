#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "metastore/metastore.h"

namespace lochan::access {

// The id of the active principal that the token belongs to.
std::optional<std::string> authenticate(Transaction& transaction, std::string_view token);

// Makes the administrator `admin` if there is none, and returns a new token of theirs in place of any made here before.
std::string bootstrap_admin(Transaction& transaction);

}  // namespace lochan::access
