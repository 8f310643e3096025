// Which writes made a table, and which tables they read.
#pragma once

#include "catalog/commits.h"
#include "catalog/versions.h"

namespace lochan::catalog {

inline constexpr int lineage_depth_max = 10;

// Rises with each change to the rows, columns or SQL of any table or view. A compaction is none.
std::int64_t next_content_version(Transaction& transaction);
// The same as long as this reader would get the same rows of a table, or the same SQL of a view.
std::string content_stamp(const Table& table, const Json& policy);

void record_lineage(Transaction& transaction, const Actor& actor, const TableCommit& commit, const Version& version);

// {root_id, direction, depth, nodes, edges, hidden_nodes, truncated}. An edge is the latest write between two tables.
Json table_lineage(Transaction& transaction, const Actor& actor, const TableName& name, bool is_downstream, int depth);

}  // namespace lochan::catalog
