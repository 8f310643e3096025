// Where a table's values came from, by table and field id. Policies follow these records.
#pragma once

#include <set>

#include "model/common.h"

namespace lochan::model {

using DerivationIds = std::set<DerivationId>;

// In rising order of what a mask must hide.
LOCHAN_ENUM(Passage, "a passage of values", none, copy, computed);

inline constexpr int every_field = 0;

// How one column of a source bears on one column of a table. A column that a copy has retyped goes by its first id.
struct Flow {
  auto operator<=>(const Flow&) const = default;

  int to = 0;
  int from = every_field;
  Passage passage = Passage::none;
  bool is_aligned = false;   // In any row, all the columns with this mark are copies from one row of the source.
  bool is_tie = false;       // Each source row that has any bearing on a row has that row's value here.
  bool is_unpadded = false;  // The source's policies may be written for this text with its padding.
  LOCHAN_FIELDS(to, from, passage, omit(is_aligned), omit(is_tie), omit(is_unpadded));
};

// All that a table has from one other.
struct SourceLink {
  bool operator==(const SourceLink&) const = default;

  TableId table;
  DerivationIds derivations;      // The source's own, as it was read.
  std::vector<Flow> flows;        // In order, and one for each pair of columns.
  std::set<std::string> applied;  // The marks of the policies through which the writer saw it.
  bool is_values_only = false;    // The source's row filters have no bearing.
  // The table has taken the source's place, so the link outlasts a rebuild. One to the table itself is for columns.
  bool is_succession = false;
  LOCHAN_FIELDS(table, omit(derivations), flows, omit(applied), omit(is_values_only), omit(is_succession));
};

// It never changes. Snapshots name theirs, and so do the derivations of the tables that were made from those.
struct Derivation {
  TableId table;
  std::vector<SourceLink> links;
  std::string digest;          // Of the queries that made the rows, here and before. A release holds for one digest.
  std::string last_write;      // The same for the last write alone.
  int depth = 0;               // Of the longest chain of derivations beneath.
  std::int64_t flat_size = 0;  // The number of links when it last took in all that lay beneath.
  bool is_edited = false;      // Rows have been changed or removed by hand under this digest.
  LOCHAN_FIELDS(table, links, omit(digest), omit(last_write), omit(depth), omit(flat_size), omit(is_edited));
};

// What the writer tells of the rows in one commit.
struct WriteLineage {
  std::vector<SourceLink> links;  // A table may have several.
  std::string recipe;             // A digest of the query or program.
  bool is_whole = false;          // The table's earlier rows have no part in the new ones, except through `links`.
  bool is_copy = false;           // Of a table in another database.
  std::vector<TableId> earlier_copies;  // Of that same table, if this one is new.
  bool is_edit = false;                 // By an UPDATE, DELETE or MERGE.
  LOCHAN_FIELDS(omit(links), omit(recipe), omit(is_whole), omit(is_copy), omit(earlier_copies), omit(is_edit));
};

// The same by names, as a bound query gives it.
struct TracedFlow {
  std::string to, from;  // An empty `from` stands for every column.
  Flow flow;
  LOCHAN_FIELDS(to, from, flow);
};

struct TracedSource {
  std::string table;  // Its key.
  std::vector<TracedFlow> flows;
  bool is_past = false;         // It is read at an earlier time.
  bool is_values_only = false;  // It gives a change only a key by which the rows were matched.
  LOCHAN_FIELDS(table, flows, omit(is_past), omit(is_values_only));
};

struct CopiedTable {
  bool operator==(const CopiedTable&) const = default;

  std::string database, schema, table;
  std::string id;  // The source's own, if it has one that lasts through a rename.
  LOCHAN_FIELDS(database, schema, table, omit(id));
};

// A table that a view in PostgreSQL's dialect was made on, or that dbt read to write a view's SQL.
struct ViewSource {
  bool operator==(const ViewSource&) const = default;

  TableId id;
  std::string name;
  std::map<std::string, int> field_ids;  // Of the columns that the view names.
  bool gave_values = false;              // So the view is only for those who see all of the table.
  LOCHAN_FIELDS(id, name, field_ids, omit(gave_values));
};

// What a table's head repeats of its metadata for the sake of policies.
struct Provenance {
  bool operator==(const Provenance&) const = default;

  DerivationId current;
  DerivationIds past;                    // Of its other snapshots.
  DerivationId unstamped;                // Of the snapshots that name none, because they are older than these records.
  std::map<std::string, int> first_ids;  // Of its retyped columns, by name.
  std::optional<CopiedTable> copied_from;
  std::vector<ViewSource> view_sources;
  LOCHAN_FIELDS(omit(current), omit(past), omit(unstamped), omit(first_ids), omit(copied_from), omit(view_sources));

  [[nodiscard]] DerivationIds present() const { return current ? DerivationIds{current} : DerivationIds(); }
  [[nodiscard]] DerivationIds with_past() const {
    DerivationIds all = past;
    if (current) all.insert(current);
    return all;
  }
};

LOCHAN_ENUM(PolicyKind, "a kind of policy", row_filter, column_mask);

// `beneath` is for a view, which reads its tables under their own policies.
LOCHAN_ENUM(PolicyEffect, "an effect of a policy", filtered, closed, masked, nulled, beneath);

// What a policy does to one table or column.
struct PolicyInForce {
  std::string table, column;
  PolicyEffect effect = PolicyEffect::filtered;
  PolicyId policy_id;
  PolicyKind kind = PolicyKind::row_filter;
  std::string tag;
  bool is_inherited = false;
  std::string from_table, from_column;  // Empty for a reader who may not read that table.
  std::string subject, expression;      // Only for those who manage policies.
  LOCHAN_FIELDS(table, nullable(column), effect, policy_id, kind, nullable(tag), is_inherited, nullable(from_table),
                nullable(from_column), nullable(subject), nullable(expression));
};

}  // namespace lochan::model
