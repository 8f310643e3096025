#pragma once

#include <cstdint>
#include <string>

#include "base/json_fwd.h"

// Metadata of Iceberg views, in format 1. Only other engines write and run these, so it stays JSON.
namespace lochan::iceberg {

// What a creating commit starts from.
Json empty_view(const std::string& uuid, const std::string& location);

// Applies a commit of the REST specification. Throws `invalid` or `commit_conflict`.
Json apply_view_commit(const Json& base, const Json& requirements, const Json& updates, std::int64_t now_ms);

const Json& current_view_version(const Json& view);
const Json& current_view_schema(const Json& view);

}  // namespace lochan::iceberg
