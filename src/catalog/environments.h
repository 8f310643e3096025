#pragma once

#include <string>
#include <string_view>

#include "access/audit.h"
#include "access/rights.h"
#include "base/names.h"
#include "metastore/metastore.h"

namespace lochan::catalog {

struct Environment {
  std::string id;
  std::string name;
  std::string storage_root;  // With no slash at the end.
};

// Who acts, and where. Nearly every rule needs both.
struct Actor {
  access::Caller caller;
  Environment environment;

  static Actor load(Transaction& transaction, const std::string& principal_id, const std::string& environment_id);

  [[nodiscard]] access::Scope scope(std::string_view namespace_path = {}, std::string table_id = {}) const;
  void audit(Transaction& transaction, std::string_view event_type, const TableName& subject, const Json& detail) const;
};

// Throws `invalid`, naming the right spelling where there is one, unless the root is canonical and of a kind we serve.
std::string checked_storage_root(std::string_view root);

// `request` is {name, storage{root, options}, properties}. Also makes the namespaces bronze, silver and gold.
Json create_environment(Transaction& transaction, const access::Caller& caller, const Json& request);

Environment require_environment(Transaction& transaction, const access::Caller& caller, std::string_view name);
Json show_environment(Transaction& transaction, const Environment& environment);
Json list_environments(Transaction& transaction, const access::Caller& caller);

// The request's object under `key`, which must map names to texts.
Json text_map(const Json& request, std::string_view key);

}  // namespace lochan::catalog
