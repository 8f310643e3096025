#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "access/rights.h"
#include "metastore/paging.h"

namespace lochan::access {

// Call it in the transaction of the change. The log keeps names, since it outlives what it tells of.
void audit(Transaction& transaction, std::string_view event_type, const std::string& principal_id, const Scope& scope,
           const Json& detail);

// {sha256, length}, which stands for SQL that is not to be read.
Json digest_of_sql(const std::string& sql);

// Empty parts are no filter.
struct AuditFilter {
  std::string event_type;
  std::string environment;
  std::string principal_id;
  std::string since;
  std::string until;
};

metastore::Page list_audit_events(Transaction& transaction, const Caller& caller, const AuditFilter& filter,
                                  const metastore::PageRequest& request);

struct Refusal {
  std::string event_type;
  std::string principal_id;
  Scope scope;
  Json detail;
};

// A refused change rolls back, and a refused read has no transaction to write in. So while one of these exists, the
// refusals of its thread gather here, to be audited when the request ends.
class Refusals {
 public:
  Refusals();
  Refusals(const Refusals&) = delete;
  Refusals& operator=(const Refusals&) = delete;
  ~Refusals();

  static void note(Refusal refusal);

  std::vector<Refusal> noted;
};

}  // namespace lochan::access
