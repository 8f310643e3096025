#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/names.h"
#include "iceberg/alteration.h"
#include "iceberg/metadata.h"
#include "iceberg/scan.h"
#include "iceberg/types.h"
#include "model/access.h"
#include "model/table.h"
#include "storage/store.h"

struct ArrowArrayStream;

namespace lochan::engine {

struct EngineState;
struct SessionState;

// A folder on local disk, shared by the engines of one worker. See engine/hot_folder.h.
struct HotTier {
  std::filesystem::path folder;
  std::int64_t bytes_max = 0;
  bool keeps_columns = true;
};

struct Limits {
  std::int64_t memory_bytes = 0;
  std::int64_t spill_bytes = 0;
  int threads = 1;
  std::filesystem::path spill_folder;  // Private to one engine.
  std::optional<HotTier> hot_tier;
};

// A locked-down DuckDB instance that stays open between pieces of work. It serves one session at a time.
class Engine {
 public:
  Engine(Limits limits, storage::Store& store, iceberg::ManifestCache& manifests);
  ~Engine();

 private:
  friend class Session;
  std::unique_ptr<EngineState> state_;
};

using Column = model::ViewColumn;  // Its type is in DuckDB's spelling.

// Some rows of one data file.
struct ChosenRows {
  std::shared_ptr<const std::vector<std::int64_t>> positions;  // Rising.
  bool are_left_out = false;                                   // The other rows are the chosen ones.

  [[nodiscard]] std::int64_t count(std::int64_t file_rows) const {
    return are_left_out ? file_rows - std::ssize(*positions) : std::ssize(*positions);
  }
};
using RowChoice = std::map<std::string, ChosenRows>;  // By the file's path.

// A table or view as the server showed it to the session's user.
struct Relation {
  TableName name;
  model::Docs docs;
  std::vector<iceberg::Field> fields;         // Of a table.
  std::optional<iceberg::Snapshot> snapshot;  // Absent for a table that never had rows, and in a listing.
  std::string view_sql;                       // Empty for a table.
  std::vector<Column> view_columns;
  model::ReaderPolicy policy;                      // With the case of its groups folded.
  std::optional<model::ReaderPolicy> past_policy;  // For the snapshots that were made from other things.
  // For its location, partition specs and earlier schemas. Null in a listing.
  std::shared_ptr<const iceberg::TableMetadata> metadata;
  std::function<iceberg::TableMetadata()> load_history;  // Unset if it has none to travel in.
  // An external table's files, instead of a snapshot's.
  std::shared_ptr<const iceberg::FileSet> files;
  bool has_users_files = false;  // Which may change, are read by column name and have no known row count.
  bool is_draft = false;         // Its files are the job's own, so they do not vary by themselves.
  bool has_exact_types = false;  // See engine/exact_types.h. Such a table cannot be changed by a statement.
  std::shared_ptr<const RowChoice> chosen_rows;  // If set, only these of `files` are read.
};

// A stream of rows that belongs to a session. Its columns are known before any row is computed.
class Rows {
 public:
  virtual ~Rows() = default;
  [[nodiscard]] virtual std::vector<Column> columns() const = 0;
  // The columns as a table would store them. Throws `schema_mismatch`, naming each column that it cannot.
  [[nodiscard]] virtual std::vector<iceberg::Field> fields() const = 0;
};

// Keeps a query's rows to those above a table's highest value of one column.
struct Watermark {
  TableName table;
  std::string column;
  std::string restated_from;  // If set, rows from this value on are wanted again.
  std::string restated_to;    // If set too, only those below this one.
};

// How a query's rows change a table that has a key. With no key, they take the place of the restated rows.
struct KeyedWrite {
  std::vector<std::string> key;
  std::optional<Watermark> watermark;
  // The rest is for a table that keeps history.
  std::string version_key;  // The column that tells versions apart; empty to replace rows instead.
  std::string valid_from;   // The query's column that dates a change; empty for now.
  bool closes_missing = false;
};

// What one piece of work may see: only the relations given to it, and only their files.
class Session {
 public:
  explicit Session(Engine& engine);
  ~Session();

  void set_user(std::string name);  // What current_user gives.

  void warm_hot_tier();  // The columns that this session reads are put into the hot tier after it has ended.

  // Replaces any relation of that name, which is how a check comes to read a staged snapshot.
  void provide(Relation relation);
  // What SHOW TABLES and information_schema list.
  void provide_listing(const std::vector<std::string>& namespaces, std::vector<Relation> relations);

  // One query at a time: starting another ends the rows of the last.
  std::unique_ptr<Rows> query(std::string_view sql);
  // `bound` receives the value that rows had to exceed, as "type:value", if the table had one.
  std::unique_ptr<Rows> query_above(std::string_view sql, const Watermark& watermark, std::string& bound);
  std::int64_t count(std::string_view sql);
  // The first thing in the session's queries so far that may give other rows from the same snapshots, such as "now()".
  [[nodiscard]] const std::string& variation() const;
  void forget_variation();
  // The number of rows that meet the condition, or of all, for each snapshot that wrote some.
  std::map<std::int64_t, std::int64_t> count_by_snapshot(const TableName& table, std::string_view condition);

  // For INSERT and CREATE TABLE AS, the new rows. For UPDATE, DELETE and MERGE, what write_changes takes.
  std::unique_ptr<Rows> query_for_write(std::string_view sql, const iceberg::Schema& target);
  // What write_changes takes, to apply the query's rows to `target`, which has the schema that is to be written.
  std::unique_ptr<Rows> query_by_key(std::string_view sql, Relation target, const KeyedWrite& write,
                                     std::string& bound);
  std::vector<iceberg::Field> declared_columns(std::string_view create_table, bool notes_exact_types = false);
  iceberg::Alteration alteration(std::string_view alter_table);
  iceberg::Field altered_column(std::string_view alter_table);  // With its exact type. Nameless unless it gets a type.

  // Throws `invalid` unless the expression suits the table. Returns what its rule's `columns` must be.
  std::map<std::string, int> check_policy(const model::PolicyDraft& draft);

  // For a file that we wrote. Users' files come through src/files, which checks what DuckDB's reader does not.
  std::unique_ptr<Rows> read_parquet(const std::string& uri);
  std::unique_ptr<Rows> read_arrow(ArrowArrayStream& stream);  // Takes the stream over.

  // Each thread needs memory of its own, so a query that ran out may fit this way. Call it before any query.
  void use_one_thread();

  // These two are safe from any thread. After `interrupt`, the session's work throws `cancelled`.
  void interrupt();
  [[nodiscard]] std::optional<double> progress() const;

  [[nodiscard]] SessionState& state() const { return *state_; }

 private:
  std::unique_ptr<SessionState> state_;
};

}  // namespace lochan::engine
