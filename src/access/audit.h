#pragma once

#include <string>
#include <string_view>

#include "metastore/metastore.h"

namespace lochan::access {

// By name, since the log outlives what it tells of. Empty parts widen it: with none it is the instance.
struct Audited {
  std::string environment;
  std::string namespace_path;
  std::string table;
};

// Call it in the transaction of the change.
void audit(Transaction& transaction, std::string_view event_type, const std::string& principal_id,
           const Audited& subject, const Json& detail);

}  // namespace lochan::access
