// A Lochan instance, which gets each batch as one upload and so as one commit.
#include <format>

#include "base/ids.h"
#include "base/names.h"
#include "base/text.h"
#include "engine/batches.h"
#include "engine/results.h"
#include "engine/standalone.h"
#include "parquet/file_writer.h"
#include "protocol/client.h"
#include "targets/duckdb_sql.h"
#include "targets/web.h"

namespace lochan::targets {
namespace {

constexpr int busy_attempts_max = 8;

class LochanInstance final : public Target {
 public:
  explicit LochanInstance(Context& context)
      : context_(context),
        client_(context.entry.need("url"), context.secret(context.entry.need("token"))),
        environment_("/api/v1/environments/" + protocol::url_encode(context.entry.need("environment"))),
        reader_(context.place) {
    require_https(context, "Lochan", client_.url());
  }

  void check() override { send({.target = environment_}); }

  void create_schema(const std::string& schema) override {
    const std::string path = namespace_of(schema);
    if (context_.only_shows(std::format("POST {}/namespaces {}", environment_, dump_json({{"path", path}})))) return;
    for (std::size_t end = 0; end != std::string::npos;) {
      end = path.find('.', end + 1);
      if (send_unless(ErrorKind::not_found, {.target = namespace_route(path.substr(0, end))})) continue;
      send_unless(ErrorKind::already_exists, {.method = "POST",
                                              .target = environment_ + "/namespaces",
                                              .json_body = dump_json({{"path", path.substr(0, end)}})});
    }
  }

  std::vector<std::string> columns_of(const Table& table) override {
    const Json found = send_unless(ErrorKind::not_found, {.target = route_of(table)}).value_or(Json());
    std::vector<std::string> names;
    for (const Json& column : list_of(found, "schema")) names.push_back(text_of(column, "name"));
    return names;
  }

  void create(const Table& table, const Batch& batch) override {
    upload("PUT", data_route(table) + "&evolve_schema=true&create_missing=true", table, batch);
  }

  void alter(const Table& table, const ColumnChange& change) override {
    const std::string sql =
        duckdb_alteration(TableName{namespace_of(table.schema), lake_name(table.name)}.sql(), change, engine_type);
    if (context_.only_shows(sql + ';')) return;
    Json status =
        send({.method = "POST", .target = environment_ + "/queries?wait=60", .json_body = dump_json({{"sql", sql}})});
    while (status["status"] == "QUEUED" || status["status"] == "RUNNING")
      status = send({.target = std::format("{}/queries/{}?wait=60", environment_, text_of(status, "query_id"))});
    if (status["status"] != "SUCCEEDED")
      throw Error(ErrorKind::invalid, text_or(status, "error_message", "The change was cancelled."),
                  text_or(status, "error_hint"));
  }

  void add(const Table& table, const Batch& batch) override {
    protocol::Parameters key;
    for (const std::string& name : table.primary_key) key.emplace_back("key", name);
    upload("POST", table.upserts ? protocol::with_parameters("/merge?format=arrow", key) : data_route(table), table,
           batch);
  }

 private:
  // In Parquet an interval could not be told from a struct.
  static std::string data_route(const Table& table) {
    const auto is_nested = [](const iceberg::Field& column) { return column.type.is_nested(); };
    return std::ranges::any_of(table.columns, is_nested) ? "/data?format=arrow" : "/data?format=parquet";
  }

  static std::string namespace_of(const std::string& schema) {
    std::vector<std::string> levels = split(schema, '.');
    for (std::string& level : levels) level = lake_name(level);
    if (to_lower(levels.front()) == "main") levels.front() += '_';  // Earlier syncs of SQLite have their tables there.
    try {
      check_namespace_path(levels.front());
    } catch (const Error&) {
      levels.front() += '_';  // SQL reserves a few names.
    }
    return join(levels, ".");
  }

  [[nodiscard]] std::string namespace_route(const std::string& path) const {
    return environment_ + "/namespaces/" + protocol::url_encode(path);
  }

  [[nodiscard]] std::string route_of(const Table& table) const {
    return namespace_route(namespace_of(table.schema)) + "/tables/" + protocol::url_encode(lake_name(table.name));
  }

  Json send(protocol::Request request) {
    request.interrupted = context_.interrupted;
    return client_.send(request).json();
  }

  std::optional<Json> send_unless(ErrorKind expected, const protocol::Request& request) {
    try {
      return send(request);
    } catch (const Error& error) {
      if (error.kind() != expected) throw;
      return std::nullopt;
    }
  }

  // One file with the table's columns.
  void gather(const Table& table, const Batch& batch, bool as_arrow, const std::string& uri) {
    std::vector<iceberg::DataFile> files;
    files.reserve(batch.files.size());
    for (const File& file : batch.files)
      files.push_back({.path = file.uri, .record_count = file.rows, .size_bytes = file.size_bytes});
    reader_.with_session([&](engine::Session& session) {
      const engine::Relation exported = engine::relation_over("exported", table.columns, std::move(files));
      session.provide(exported);
      const auto rows = session.query("FROM " + exported.name.sql());
      if (as_arrow) {
        engine::write_arrow_file(session, *rows, uri);
        return;
      }
      parquet::FileWriter writer(reader_.store(), uri, table.columns, {}, storage::Durability::scratch);
      parquet::Batch page(table.columns, [&](const parquet::Batch& filled) { writer.add(filled); });
      engine::fill_batch(session, *rows, page);
      writer.finish();
    });
  }

  void upload(const char* method, const std::string& ending, const Table& table, const Batch& batch) {
    const std::string route = std::format("{}{}&batch_id={}", route_of(table), ending, batch.id);
    if (context_.only_shows(
            std::format("{} {} with the rows of {}", method, route, counted(std::ssize(batch.files), "file"))))
      return;
    const bool as_arrow = ending.contains("format=arrow");
    const bool goes_as_it_is = !as_arrow && batch.files.size() == 1 && context_.place.root.starts_with("file://") &&
                               std::ranges::equal(batch.names, table.columns, {}, {}, &iceberg::Field::name);
    const std::string scratch = std::format("{}/{}", reader_.scratch_folder(), new_id());
    if (!goes_as_it_is) gather(table, batch, as_arrow, scratch);
    const auto file = reader_.store().open(goes_as_it_is ? batch.files.front().uri : scratch);
    for (int attempt = 1;; ++attempt) {
      std::uint64_t offset = 0;
      const auto next_piece = [&](std::span<char> buffer) {
        const std::size_t count = file->read_at(offset, buffer);
        offset += count;
        return count;
      };
      try {
        send_unless(ErrorKind::already_exists,
                    {.method = method, .target = route, .source = next_piece, .source_bytes = file->size()});
        break;
      } catch (const Error& error) {
        if ((error.kind() != ErrorKind::busy && error.kind() != ErrorKind::commit_conflict) ||
            attempt == busy_attempts_max)
          throw;
        context_.pause(Seconds(0.1 * (1 << attempt)));
      }
    }
    reader_.store().discard(scratch);
  }

  Context& context_;
  protocol::Client client_;
  std::string environment_;
  engine::Standalone reader_;
};

}  // namespace

Kind lochan_kind() {
  using enum storage::Service;
  return {.title = "Lochan", .storage = {file, s3, azure, gcs}, .has_external = false, .open = open_as<LochanInstance>};
}

}  // namespace lochan::targets
