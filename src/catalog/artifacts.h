// An artifact is a row of `tables` of its own kind, so names, grants and lineage are those of tables. Its `snapshot_id`
// is its current version.
#pragma once

#include "catalog/lake.h"
#include "metastore/paging.h"

namespace lochan::catalog {

// One that the actor may read.
Table require_artifact(Transaction& transaction, const Actor& actor, const TableName& name);
Json show_artifact(Transaction& transaction, const Table& artifact);
metastore::Page list_artifacts(Transaction& transaction, const Actor& actor, const std::string& namespace_path,
                               const metastore::PageRequest& page);

Json list_artifact_versions(Transaction& transaction, const Table& artifact);
// With its files. The current one if there is no number.
Json show_artifact_version(Transaction& transaction, const Table& artifact, std::optional<std::int64_t> number);
// The same with each file's `location`, for a worker.
Json locate_artifact_files(Transaction& transaction, const Table& artifact);
std::string locate_artifact_blob(Transaction& transaction, const Table& artifact, std::int64_t number,
                                 const std::string& sha256);

// These three are final. The first two leave the files to `remove_unused_blobs`.
Json delete_artifact_version(Transaction& transaction, const Actor& actor, const TableName& name, std::int64_t number);
void keep_newest_versions(Transaction& transaction, const Actor& actor, const Table& artifact, std::int64_t count);
void drop_artifact(Lake& lake, const Actor& actor, const TableName& name,
                   const std::function<void(Transaction&)>& first);

// Of one artifact. Returns the {files, bytes} that would not go, and wait for the next clean-up.
Json remove_unused_blobs(Lake& lake, const std::string& artifact_id);
// Ends expired uploads, and removes the files that no version or upload needs.
void sweep_artifacts(Lake& lake);

}  // namespace lochan::catalog
