#pragma once

#include <string>

#include "access/envelope.h"
#include "access/rights.h"
#include "base/settings.h"
#include "catalog/actor.h"
#include "metastore/metastore.h"

// The git repositories that can be deployed.
namespace lochan::pipelines {

// SQL for the repository that the line in the column `repository` belongs to.
inline constexpr std::string_view repository_of_line =
    "CASE WHEN repository LIKE '%@%' THEN rtrim(rtrim(repository, '0123456789'), '@') ELSE repository END";

Json add_repository(Transaction& transaction, const access::Caller& caller, const Settings& settings,
                    const Json& request);
Json require_repository(Transaction& transaction, const std::string& name);
Json list_repositories(Transaction& transaction);
Json update_repository(Transaction& transaction, const access::Caller& caller, const Settings& settings,
                       const std::string& name, const Json& changes);
void remove_repository(Transaction& transaction, const access::Caller& caller, const std::string& name);

// What a worker needs to read it: {path} or {remote}, the latter with the environment's secret opened.
Json repository_access(Transaction& transaction, const catalog::Environment& environment, const Settings& settings,
                       const access::MasterKey& key, const std::string& name);

// The real path of a local repository. Throws `invalid` unless it is a folder under the allowed roots.
std::string allowed_repository_path(const Settings& settings, const std::string& url);

}  // namespace lochan::pipelines
