#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/environments.h"
#include "metastore/paging.h"

// A namespace is shown as {path, properties}.
namespace lochan::catalog {

// Makes missing parents too.
Json create_namespace(Transaction& transaction, const Actor& actor, const std::string& path, const Json& properties);

// With no check of name or rights.
Json add_namespace(Transaction& transaction, const Actor& actor, const std::string& path, const Json& properties);

Json find_namespace(Transaction& transaction, const Environment& environment, std::string_view path);  // Or null.
// With no check of rights. The error is also the one for a namespace that is hidden.
Json require_namespace(Transaction& transaction, const Actor& actor, std::string_view path);
Error namespace_not_found(Transaction& transaction, const Actor& actor, std::string_view path);

std::vector<std::string> visible_namespaces(Transaction& transaction, const Actor& actor);

// With `parent`, those below it; `depth` counts levels from there.
metastore::Page list_namespaces(Transaction& transaction, const Actor& actor, const std::string& parent,
                                std::optional<std::int64_t> depth, const metastore::PageRequest& request);

// Returns {updated, removed, missing}, each a list of keys.
Json change_properties(Transaction& transaction, const Actor& actor, std::string_view path, const Json& updates,
                       const std::vector<std::string>& removals);

void drop_namespace(Transaction& transaction, const Actor& actor, std::string_view path);

}  // namespace lochan::catalog
