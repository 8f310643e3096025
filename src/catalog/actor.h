#pragma once

#include <string>
#include <string_view>

#include "access/audit.h"
#include "access/rights.h"
#include "base/names.h"

namespace lochan::catalog {

struct Environment {
  std::string id;
  std::string name;
  std::string storage_root;  // With no slash at the end.

  static Environment of(const Json& row);
  // We delete files only in these two.
  [[nodiscard]] std::string managed_folder() const { return storage_root + "/managed"; }
  [[nodiscard]] std::string artifacts_folder() const { return storage_root + "/artifacts"; }
  [[nodiscard]] access::Scope scope() const { return {.environment_id = id, .environment = name}; }
};

// Who acts, and where. Nearly every rule needs both.
struct Actor {
  access::Caller caller;
  Environment environment;
  // Either of these lets a write into a protected environment.
  bool is_bound_run = false;  // A run of the deployed version, as its service account.
  std::string break_glass_reason;
  bool is_care = false;  // Maintenance that nobody asked for. It needs no right, and is audited under no name.

  int expiry_warning_days = 7;

  // Queued work keeps its `standing`: all about its actor that the two ids do not tell.
  static Actor load(Transaction& transaction, const std::string& principal_id, const std::string& environment_id,
                    const Json& standing);
  [[nodiscard]] Json standing() const;

  [[nodiscard]] access::Scope scope(std::string namespace_path = {}) const;
  [[nodiscard]] access::Scope table_scope(const TableName& name, std::string table_id = {}) const;
  void audit(Transaction& transaction, std::string_view event_type, const TableName& subject, const Json& detail) const;
};

}  // namespace lochan::catalog
