#pragma once

#include <string>

#include "catalog/tables.h"
#include "metastore/paging.h"

namespace lochan::catalog {

// `request` is {principal or group, role or action, kind, environment, namespace, table}.
Json create_grant(Transaction& transaction, const access::Caller& caller, const Json& request);
void revoke_grant(Transaction& transaction, const access::Caller& caller, const std::string& id);

// `filter` is {principal_name or group_name, action, kind, environment, namespace, table}.
metastore::Page list_grants(Transaction& transaction, const Json& filter, const metastore::PageRequest& request);

// What the principal may do on the object that `names` gives as {environment, namespace, table}, and through which
// grants.
Json explain_access(Transaction& transaction, const access::Caller& caller, const std::string& principal,
                    const Json& names);

}  // namespace lochan::catalog
