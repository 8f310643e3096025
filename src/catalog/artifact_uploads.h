// An upload begins with its manifest, takes the files that the artifact lacks, and commits as the next version. Each
// stored file, or blob, has its row before it is written, so that the clean-up need not search for leftovers.
#pragma once

#include "base/settings.h"
#include "catalog/commits.h"
#include "metastore/paging.h"

namespace lochan::catalog {

// Returns the upload, with the digests that are `missing`. A task's upload has its `written_by`.
Json begin_upload(Transaction& transaction, const Actor& actor, const WriteTarget& target, const Json& manifest,
                  const ArtifactLimits& limits);
// The actor's own, while it is open.
Json require_upload(Transaction& transaction, const Actor& actor, const TableName& name, const std::string& id);
metastore::Page list_uploads(Transaction& transaction, const Actor& actor, const std::string& name,
                             const metastore::PageRequest& page);
void abort_upload(Transaction& transaction, const Actor& actor, const TableName& name, const std::string& id);
// Those with this value in the column, which comes from our code.
void end_uploads(Transaction& transaction, std::string_view column, const std::string& value);

// Returns the {location, size} to write.
Json reserve_blob(Transaction& transaction, const Environment& environment, const Json& upload,
                  const std::string& sha256);
// Once it is whole, durable and verified.
void confirm_blob(Transaction& transaction, const std::string& location);
// Its location, or an empty text.
std::string stored_blob(Transaction& transaction, const std::string& artifact_id, const std::string& sha256);

// Returns the version, also if it was committed before. `change` is {upload_id} with, from a task, the locations that
// it has `written`, `keep_versions`, and what any commit may have.
Json commit_upload(Lake& lake, const Actor& actor, const WriteTarget& target, Json change,
                   const std::function<void(Transaction&)>& also);

}  // namespace lochan::catalog
