// What each kind of query comes to. Workers report these, and they are stored, so their fields keep their names.
#pragma once

#include "model/derivation.h"
#include "model/postgres_client.h"
#include "model/query_requests.h"

namespace lochan::model {

struct OpenedTable {
  TableId id;
  std::string name;
  std::string policy_digest;  // Empty if no policy applied to the reader.
  DerivationIds derivations;  // From which it inherited.
  LOCHAN_FIELDS(id, name, nullable(policy_digest), omit(derivations));
};

struct OpenedTables {
  Texts lineage;                   // The names of all that were read.
  std::vector<OpenedTable> reads;  // Those that count as read, and on which a stored result depends.
  LOCHAN_FIELDS(lineage, reads);
};

// Also that of an encoding, which has only `encoded_bytes`.
struct ReadOutcome : OpenedTables {
  std::optional<std::int64_t> row_count, stored_bytes, encoded_bytes;
  std::optional<std::vector<PostgresColumn>> columns;  // These three are for a PostgreSQL client.
  std::vector<std::int64_t> parameter_oids;
  std::vector<ChangedSetting> changed_settings;
  LOCHAN_FIELDS(inherited<OpenedTables>(this), omit(row_count), omit(stored_bytes), omit(encoded_bytes), omit(columns),
                omit(parameter_oids), omit(changed_settings));
};

struct SchemaChanges {
  Texts added, dropped, renamed, retyped;
  LOCHAN_FIELDS(added, dropped, renamed, retyped);
};

// All are absent where no rows were written, as for a view or a renaming.
struct WriteCounts {
  std::optional<std::int64_t> rows_written, rows_inserted, rows_updated, rows_deleted, files_written, snapshot_id;
  std::string watermark;
  std::optional<SchemaChanges> schema_diff;
  LOCHAN_FIELDS(rows_written, rows_inserted, rows_updated, rows_deleted, files_written, snapshot_id,
                nullable(watermark), schema_diff);
};

struct StatementTarget {
  TableName table;
  WriteMode mode = WriteMode::insert;
  LOCHAN_FIELDS(table, mode);
};

// Of a write from SQL, a load, or a new external table.
struct WriteOutcome : OpenedTables {
  WriteCounts counts;
  std::optional<StatementTarget> statement_target;  // Where only the worker could tell that the statement writes.
  Texts notices;
  LOCHAN_FIELDS(inherited<OpenedTables>(this), flat(counts), omit(statement_target), omit(notices));
};

struct SnapshotRows {
  std::int64_t snapshot_id = 0, rows = 0;
  LOCHAN_FIELDS(snapshot_id, rows);
};

struct TraceOutcome : OpenedTables {
  std::vector<SnapshotRows> snapshots;
  LOCHAN_FIELDS(inherited<OpenedTables>(this), snapshots);
};

struct PolicyOutcome {
  std::map<std::string, int> columns;  // The field id of each name in the expression.
  LOCHAN_FIELDS(columns);
};

}  // namespace lochan::model
