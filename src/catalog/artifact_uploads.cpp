#include "catalog/artifact_uploads.h"

#include <format>

#include "base/ids.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "catalog/artifacts.h"
#include "protocol/artifact_manifest.h"

namespace lochan::catalog {
namespace {

constexpr std::int64_t open_uploads_max = 16;
constexpr int upload_commit_tries_max = 50;

Json upload_as_shown(const Json& row) {
  Json shown = pick(row, {"artifact", "created_at", "expires_at", "manifest_sha256"});
  shown["upload_id"] = row["id"];
  return shown;
}

std::vector<std::string> missing_blobs(Transaction& transaction, const Json& upload) {
  return transaction.texts(
      "SELECT DISTINCT sha256 FROM artifact_files AS f WHERE holder_id = ?1 AND NOT EXISTS (SELECT 1 FROM "
      "artifact_blobs AS b "
      "WHERE b.table_id = f.table_id AND b.sha256 = f.sha256 AND b.size = f.size AND state = 'stored')",
      {upload["id"]});
}

void require_whole(Transaction& transaction, const Json& upload) {
  const auto missing = missing_blobs(transaction, upload);
  if (missing.empty()) return;
  throw Error(
      ErrorKind::conflict,
      std::format("The upload still lacks {}, such as {}.", counted(std::ssize(missing), "file"), missing.front()),
      "Send them, and commit again.");
}

// Null unless the upload has become a version.
Json committed_version(Transaction& transaction, const Actor& actor, const TableName& name, const std::string& id) {
  const auto artifact = find_table(transaction, actor.environment, name.dotted());
  const Json row =
      transaction.row("SELECT table_id, version, files_sent FROM artifact_versions WHERE id = ?1 AND created_by = ?2",
                      {id, actor.caller.id});
  if (!artifact || text_or(row, "table_id") != artifact->id) return {};
  Json version = show_artifact_version(transaction, *artifact, integer_of(row, "version"));
  version.update({{"files_sent", row["files_sent"]},
                  {"files_reused", integer_of(version, "file_count") - integer_of(row, "files_sent")}});
  return version;
}

void add_version(Transaction& transaction, const Actor& actor, const WriteTarget& target, const Json& change) {
  const Json upload = require_upload(transaction, actor, target.name, text_of(change, "upload_id"));
  for (const std::string& location : texts_of(change, "written")) confirm_blob(transaction, location);
  require_whole(transaction, upload);
  const Table artifact = table_by_id(transaction, text_of(upload, "table_id"));
  Json version = pick(upload, {"id", "table_id", "manifest_sha256", "is_directory"});
  version.update(pick(artifact.row, {"size_bytes", "file_count"}));
  version.update(pick(transaction.row("SELECT run_id, t.id AS task_run_id, project_version_id, commit_sha FROM tasks "
                                      "AS t JOIN runs AS r ON r.id = run_id WHERE t.id = ?1",
                                      {target.written_by}),
                      {"run_id", "task_run_id", "project_version_id", "commit_sha"}));
  version.update(transaction.row(
      "SELECT count(*) AS files_sent FROM artifact_blobs WHERE table_id = ?1 AND upload_id = ?2 AND state = 'stored'",
      {artifact.id, upload["id"]}));
  version.update({{"version", artifact.row["snapshot_id"]},
                  {"manifest_location", artifact.row["metadata_location"]},
                  {"created_by", actor.caller.id},
                  {"created_at", iso_now()}});
  transaction.insert("artifact_versions", version);
  transaction.execute("DELETE FROM artifact_uploads WHERE id = ?1", {upload["id"]});
  actor.audit(transaction, "ARTIFACT_VERSION_ADDED", artifact.name,
              pick(version, {"version", "manifest_sha256", "size_bytes", "run_id"}));
  if (const auto count = optional_integer(change, "keep_versions"))
    keep_newest_versions(transaction, actor, artifact, *count);
}

}  // namespace

Json begin_upload(Transaction& transaction, const Actor& actor, const WriteTarget& target, const Json& manifest,
                  const ArtifactLimits& limits) {
  const auto artifact = check_writable(transaction, actor, target);
  if (artifact && !artifact->is_artifact()) {
    throw Error(ErrorKind::already_exists, std::format("The name {} belongs to a table or view.", target.name.dotted()),
                "Delete that first, or use another name.");
  }
  const auto listed = protocol::ArtifactManifest::from_json(manifest);
  listed.check_size(limits);
  if (!target.written_by.empty()) end_uploads(transaction, "task_id", target.written_by);
  const Json open = transaction.row(
      "SELECT count(*) AS n, min(table_id) AS table_id FROM artifact_uploads WHERE environment_id = ?1 AND key = ?2 "
      "AND expires_at > ?3",
      {actor.environment.id, target.name.key(), iso_now()});
  if (integer_of(open, "n") >= open_uploads_max && target.written_by.empty()) {
    throw Error(ErrorKind::conflict, std::format("{} has {} open uploads.", target.name.dotted(), open_uploads_max),
                "Wait for one, or end yours with `lochan artifact uploads abort`.");
  }
  // Uploads that race to create an artifact agree on its id.
  const Json upload = {{"id", new_id()},
                       {"environment_id", actor.environment.id},
                       {"table_id", artifact ? artifact->id : text_or(open, "table_id", new_id())},
                       {"key", target.name.key()},
                       {"artifact", target.name.dotted()},
                       {"principal_id", actor.caller.id},
                       {"task_id", text_or_null(target.written_by)},
                       {"is_directory", listed.is_directory},
                       {"manifest_sha256", listed.sha256()},
                       {"created_at", iso_now()},
                       {"expires_at", iso_in(limits.upload_life)}};
  transaction.insert("artifact_uploads", upload);
  for (const auto& [path, size, sha256] : listed.files) {
    transaction.insert("artifact_files", {{"holder_id", upload["id"]},
                                          {"table_id", upload["table_id"]},
                                          {"path", path},
                                          {"size", size},
                                          {"sha256", sha256}});
  }
  Json shown = upload_as_shown(upload);
  shown["missing"] = missing_blobs(transaction, upload);
  return shown;
}

Json require_upload(Transaction& transaction, const Actor& actor, const TableName& name, const std::string& id) {
  Json row = transaction.row(
      "SELECT * FROM artifact_uploads WHERE id = ?1 AND environment_id = ?2 AND key = ?3 AND principal_id = ?4 AND "
      "expires_at > ?5",
      {id, actor.environment.id, name.key(), actor.caller.id, iso_now()});
  if (!row.is_null()) return row;
  throw Error(ErrorKind::not_found, std::format("You have no open upload {} of {}.", excerpt(id), name.dotted()),
              "It may have expired, or been committed or aborted. See `lochan artifact uploads list`.");
}

metastore::Page list_uploads(Transaction& transaction, const Actor& actor, const std::string& name,
                             const metastore::PageRequest& page) {
  metastore::Page found = metastore::Listing("uploads", "* FROM artifact_uploads", "seq", true)
                              .where("environment_id = ?", actor.environment.id)
                              .where("principal_id = ? AND task_id IS NULL", actor.caller.id)
                              .where("expires_at > ?", iso_now())
                              .where_given("key = ?", to_lower(name))
                              .page(transaction, page, [&](const Json& row) {
                                const access::Scope scope =
                                    scope_of_name(transaction, actor, TableName::parse(text_of(row, "artifact")));
                                return !actor.caller.task_token || actor.caller.may(access::Action::write_table, scope);
                              });
  for (Json& row : found.items) row = upload_as_shown(row);
  return found;
}

void abort_upload(Transaction& transaction, const Actor& actor, const TableName& name, const std::string& id) {
  require_upload(transaction, actor, name, id);
  end_uploads(transaction, "id", id);
  actor.audit(transaction, "ARTIFACT_UPLOAD_ABORTED", name, {{"upload_id", id}});
}

void end_uploads(Transaction& transaction, std::string_view column, const std::string& value) {
  for (const std::string& id :
       transaction.texts(std::format("DELETE FROM artifact_uploads WHERE {} = ?1 RETURNING id", column), {value}))
    transaction.execute("DELETE FROM artifact_files WHERE holder_id = ?1", {id});
}

Json reserve_blob(Transaction& transaction, const Environment& environment, const Json& upload,
                  const std::string& sha256) {
  Json blob = transaction.row(
      "SELECT table_id, sha256, size FROM artifact_files WHERE table_id = ?1 AND sha256 = ?2 AND holder_id = ?3 LIMIT "
      "1",
      {upload["table_id"], sha256, upload["id"]});
  if (blob.is_null())
    throw Error(ErrorKind::not_found,
                std::format("The upload's manifest has no file with the SHA-256 {}.", excerpt(sha256)));
  blob.update({{"location", std::format("{}/{}/blobs/{}-{}", environment.artifacts_folder(),
                                        text_of(upload, "table_id"), sha256, to_hex(random_bytes(6)))},
               {"environment_id", environment.id},
               {"upload_id", upload["id"]},
               {"state", "writing"}});
  transaction.insert("artifact_blobs", blob);
  return pick(blob, {"location", "size"});
}

void confirm_blob(Transaction& transaction, const std::string& location) {
  const Json blob = transaction.row(
      "SELECT table_id, sha256 FROM artifact_blobs WHERE location = ?1 AND state = 'writing'", {location});
  if (blob.is_null())
    throw Error(ErrorKind::conflict, "The upload ended while the file was on its way.", "Upload it again.");
  const bool is_first = stored_blob(transaction, text_of(blob, "table_id"), text_of(blob, "sha256")).empty();
  transaction.execute("UPDATE artifact_blobs SET state = ?2 WHERE location = ?1",
                      {location, is_first ? "stored" : "released"});
}

std::string stored_blob(Transaction& transaction, const std::string& artifact_id, const std::string& sha256) {
  return text_or(
      transaction.row("SELECT location FROM artifact_blobs WHERE table_id = ?1 AND sha256 = ?2 AND state = 'stored'",
                      {artifact_id, sha256}),
      "location");
}

Json commit_upload(Lake& lake, const Actor& actor, const WriteTarget& target, Json change,
                   const std::function<void(Transaction&)>& also) {
  const std::string id = text_of(change, "upload_id");
  Json version;
  for (int tries = 1; version.is_null(); ++tries) {
    lake.metastore.read([&](Transaction& transaction) {
      version = committed_version(transaction, actor, target.name, id);
      if (!version.is_null()) return;
      const Json upload = require_upload(transaction, actor, target.name, id);
      if (!change.contains("written")) require_whole(transaction, upload);
      change["artifact"] = pick(upload, {"table_id", "is_directory"});
      change["artifact"]["files"] =
          transaction.rows("SELECT path, size, sha256 FROM artifact_files WHERE holder_id = ?1", {id});
    });
    if (!version.is_null()) break;
    try {
      commit(lake, actor, target, change, [&](Transaction& transaction) {
        add_version(transaction, actor, target, change);
        also(transaction);
        version = committed_version(transaction, actor, target.name, id);
      });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::commit_conflict || tries == upload_commit_tries_max) throw;
    }
  }
  try {
    if (change.contains("artifact")) remove_unused_blobs(lake, text_of(change["artifact"], "table_id"));
  } catch (const Error& error) {
    log_error(std::format("Old files of {} are left to the clean-up: {}", target.name.dotted(), error.what()));
  }
  return version;
}

}  // namespace lochan::catalog
