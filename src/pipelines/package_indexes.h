// The Python package indexes, other than the workers' default one, that a project's lock may use.
#pragma once

#include "access/envelope.h"
#include "catalog/actor.h"

namespace lochan::pipelines {

Json add_package_index(Transaction& transaction, const access::Caller& caller, const Json& request);
Json require_package_index(Transaction& transaction, const std::string& name);
Json list_package_indexes(Transaction& transaction);
Json update_package_index(Transaction& transaction, const access::Caller& caller, const std::string& name,
                          const Json& changes);
void remove_package_index(Transaction& transaction, const access::Caller& caller, const std::string& name);

// Null if none is registered. `url` has no slash at its end.
Json package_index_at(Transaction& transaction, const std::string& url);
// [{url, username, password}]. Throws `unauthenticated` if one is not registered, or its secret cannot be used.
Json open_package_indexes(Transaction& transaction, const catalog::Environment& environment,
                          const access::MasterKey& key, const std::vector<std::string>& urls);

}  // namespace lochan::pipelines
