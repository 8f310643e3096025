#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/metastore.h"

namespace lochan::access {

// Each role adds to the one before it, so the order matters: see rights.cpp.
enum class Action : std::uint8_t {
  read_environment,
  read_namespace,
  read_table,
  submit_query,
  create_table,
  write_table,
  create_namespace,
  drop_namespace,
  drop_table,
  manage_environment,
  manage_repository,
  deploy,
  run,
};

std::string_view to_string(Action action);

// What a right is asked on. Empty parts widen it: with none it is the instance.
struct Scope {
  std::string environment_id;
  std::string namespace_key;
  std::string table_id;
};

// A principal with its grants as they stand in one transaction. Load it anew for each request.
class Caller {
 public:
  static Caller load(Transaction& transaction, const std::string& principal_id);

  // The one function that decides.
  [[nodiscard]] bool may(Action action, const Scope& scope) const;
  // Throws `denied`. `subject` words the scope, as in "the table bronze.trips".
  void require(Action action, const Scope& scope, std::string_view subject) const;

  std::string id;
  std::string name;
  std::string type;

 private:
  struct Grant {
    Action last_action;  // Its role holds every action up to this one.
    Scope scope;
  };
  std::vector<Grant> grants_;
};

}  // namespace lochan::access
