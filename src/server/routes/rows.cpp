// A table's rows as files, on their way in and out.
#include <format>

#include "base/text.h"
#include "catalog/tables/plain_files.h"
#include "catalog/tables/tables.h"
#include "metastore/stores/catalog/reads.h"
#include "queries/submission.h"
#include "server/http/idempotency.h"
#include "server/http/routes.h"
#include "server/routes/awaiting.h"
#include "server/uploads.h"

namespace lochan::server {
namespace {

using model::LoadFormat;
using model::WriteMode;

model::LoadQuery load_of(const Call& call, const api::WriteRows& request, WriteMode mode, LoadFormat usual_format) {
  const bool expects_none = request.expected_snapshot_id == "none";
  if (!expects_none) std::ignore = call.integer("expected_snapshot_id", -no_limit, no_limit);
  if (!request.batch_id.empty()) check_name(request.batch_id, "batch");
  check_parameter("skip_rows", request.skip_rows, 0, no_limit);
  check_name(call.table().name, "table");
  const model::FileOptions& options = request;
  return {.file = {options, request.format.value_or(usual_format), request.file_name, request.keep_empty_rows},
          .sources = request.source,
          .target = {.table = call.table(),
                     .mode = mode,
                     .evolve_schema = request.evolve_schema && mode != WriteMode::create,
                     .create_missing = request.create_missing || expects_none,
                     .expected_snapshot_id = request.expected_snapshot_id,
                     .batch_id = request.batch_id}};
}

ReadPieces body_of(const Call& call) {
  return [&call](const TakePiece& take) { call.request.read_body(take); };
}

QueryId submit_load(const Call& call, model::LoadQuery load) {
  QueryId earlier = call.read([&](Transaction& t) {
    const auto result = has_idempotency_key(call) ? earlier_result(t, call) : std::nullopt;
    if (result) return decode<QueryId>(*result);
    queries::check_load(t, call.actor, load.target);
    return QueryId();
  });
  check_upload_size(call.services.settings, call.request.body_bytes.value_or(0));
  if (earlier) {
    // A browser reads no answer before it has sent everything.
    read_upload(call.services.settings, body_of(call), [](std::string_view /*piece*/) {});
    return earlier;
  }
  const QueryId id = QueryId::make();
  load.upload_uri = call.services.scratch.of(call.actor.environment).upload(id.text());
  spool_upload(call.services, load.upload_uri, body_of(call));
  QueryId submitted = call.write([&](Transaction& t) { return queries::submit(t, call.actor, load, {}, {}, id); },
                                 metastore::Flush::later);
  // A request with the same key was quicker, so no load names this upload.
  if (submitted != id) call.services.scratch.store.discard(load.upload_uri);
  return submitted;
}

Accepted<api::QueryStatus> load_file(Call& call, const api::LoadFile& request) {
  const auto mode = parse_enum<WriteMode>(to_string(request.mode));
  const QueryId id = submit_load(call, load_of(call, request, mode, LoadFormat::csv));
  return {await_query(call, id, call.wait_deadline())};
}

api::WrittenRows load_and_wait(const Call& call, model::LoadQuery load) {
  const model::WriteCounts counts = require_success(call, submit_load(call, std::move(load))).counts;
  return {.rows = counts.rows_written,
          .files = counts.files_written,
          .rows_inserted = counts.rows_inserted,
          .rows_updated = counts.rows_updated,
          .snapshot_id = counts.snapshot_id,
          .schema_diff = counts.schema_diff};
}

api::WrittenRows append_rows(Call& call, const api::WriteRows& request) {
  return load_and_wait(call, load_of(call, request, WriteMode::append, LoadFormat::arrow));
}

api::WrittenRows replace_rows(Call& call, const api::WriteRows& request) {
  return load_and_wait(call, load_of(call, request, WriteMode::replace, LoadFormat::arrow));
}

api::WrittenRows merge_rows(Call& call, const api::MergeRows& request) {
  model::LoadQuery load = load_of(call, request, WriteMode::merge, LoadFormat::arrow);
  if (request.key.empty()) throw Error(ErrorKind::invalid, "A merge needs the parameter 'key'.");
  load.target.key = request.key;
  return load_and_wait(call, std::move(load));
}

// Null where the table must be read by a query. So it must under a limit on results.
std::shared_ptr<const iceberg::FileSet> files_to_hand_out(Transaction& t, const Call& call, const model::Table& table,
                                                          std::optional<std::int64_t> snapshot_id) {
  const Settings& settings = call.services.settings;
  call.actor.caller.require(Action::submit_query, call.actor.scope());
  if (settings.result_rows_max || settings.result_bytes_max) return nullptr;
  return catalog::plain_files(call.services.lake, t, call.actor, table, snapshot_id);
}

api::TableFiles count_table_files(Call& call) {
  return call.read([&](Transaction& t) {
    const model::Table table = catalog::require_table(t, call.actor, call.table().dotted());
    api::TableFiles listing{.snapshot_id = table.snapshot_id};
    if (const auto files = files_to_hand_out(t, call, table, table.snapshot_id))
      listing.file_count = std::ssize(files->files());
    for (const api::Column& column : catalog::columns_of(table)) listing.columns.push_back(column.name);
    return listing;
  });
}

HttpResponse download_table_file(Call& call, const api::DownloadTableFile& request) {
  Services& services = call.services;
  const auto [id, uri] = call.read([&](Transaction& t) {
    const model::Table table = catalog::require_table(t, call.actor, call.table().dotted());
    const auto files = files_to_hand_out(t, call, table, request.snapshot_id);
    const std::int64_t number = parse_integer(call.path.at("number")).value_or(-1);
    if (!files || number < 0 || number >= std::ssize(files->files()))
      throw Error(ErrorKind::conflict, "That file of the table cannot be handed out, or no longer.",
                  "Read the table again.");
    return std::pair(table.id, files->files()[number].file->path);
  });
  if (services.throttle.admit(std::format("load {} {}", call.actor.caller.id, id), 1, std::chrono::minutes(1))) {
    services.metastore.write(
        [&](Transaction& t) {
          stores::count_read(t, id, call.actor.caller.id);
          call.actor.audit(t, "TABLE_LOADED", call.table(), {{"table_id", id}});
        },
        metastore::Flush::later);
  }
  return {.content_type = "application/vnd.apache.parquet", .file = services.lake.store.open(uri)};
}

}  // namespace

std::vector<Route> row_routes() {
  const Right load(Action::write_table, Action::create_table);
  const RouteTraits upload{.body = Body::stream, .breaks_glass = true, .on_branches = true};
  return {
      {"POST",
       table_path + "/load",
       load,
       "Load a file.",
       load_file,
       {.body = Body::stream, .breaks_glass = true, .waits = true, .on_branches = true}},
      {"POST", table_path + "/data", load, "Append rows and wait.", append_rows, upload},
      {"POST", table_path + "/merge", load, "Merge rows by key and wait, with READ_TABLE too.", merge_rows, upload},
      {"GET", table_path + "/files", Action::read_table,
       "Count its Parquet files, if they are exactly its rows; with SUBMIT_QUERY too.", count_table_files},
      {"GET", table_path + "/files/{number}", Action::read_table, "Download one of those.", download_table_file},
      {"PUT", table_path + "/data", load, "Replace the rows and wait.", replace_rows, upload},
  };
}

}  // namespace lochan::server
