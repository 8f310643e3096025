#pragma once

#include <set>
#include <span>

#include "model/lineage.h"
#include "model/query_outcomes.h"
#include "protocol/work/resolve.h"
#include "worker/runtime/job.h"

namespace lochan::worker {

inline constexpr std::string_view dbt_view_mark = "/* dbt */ ";  // Its SQL starts with this.

// The tables that a job reads, all resolved at one version of the catalog.
class Inputs {
 public:
  struct Request {
    Texts tables;
    bool lists_catalog = false;
    bool has_target = false;
    bool takes_artifacts = false;
    bool is_for_dbt = false;  // Its tables are read with their exact types, as those beneath dbt's views always are.
    std::optional<model::CatalogView> view;  // Otherwise the newest.
  };

  Inputs(Job& job, const Request& request);

  // For tables that the job learns of only while it runs. They are seen at the same version.
  void add(const Texts& tables, bool lists_catalog);

  // Gives these tables, and those beneath views, to the session. Throws the error of one that cannot be read.
  void open(std::span<const std::string> tables);

  // The same with no rows, for queries that are only bound.
  void open_empty(const std::string& table);
  [[nodiscard]] engine::Relation shape(const std::string& table) const;  // With no external files.

  // Gives the session this in place of the target as the server has it. The policy on the target holds for it too,
  // but for what came with rows that are gone.
  void stage(engine::Relation relation, bool has_only_new_rows = false);
  void stage_draft(engine::Relation relation);  // With no policy: all its rows are the job's to see.
  [[nodiscard]] std::optional<model::TableKind> staged_kind(const TableName& table) const;

  [[nodiscard]] bool is_for_dbt() const { return is_for_dbt_; }
  [[nodiscard]] bool is_absent(const std::string& table) const;  // Or hidden from the job's user.
  [[nodiscard]] bool has_opened(const TableName& table) const { return provided_.contains(table.key()); }
  // Whether any of these, or anything beneath one, is seen through a policy.
  [[nodiscard]] bool has_policy(std::span<const std::string> tables) const;
  // Each once, and in the order of their keys.
  [[nodiscard]] std::vector<const work::Relation*> with_those_beneath(std::span<const std::string> tables) const;
  [[nodiscard]] const model::CatalogView& view() const { return resolution_.view; }
  // What a query has opened, and under which policies.
  [[nodiscard]] const model::OpenedTables& opened() const { return opened_; }
  [[nodiscard]] const Texts& names() const { return opened_.lineage; }
  [[nodiscard]] const std::vector<model::TableRead>& sources() const { return sources_; }  // As a commit lists them.

  // Null for one that was neither asked for nor lies beneath a view that was. It may hold an error.
  [[nodiscard]] const work::Relation* find(const std::string& table) const;
  [[nodiscard]] const work::Relation& relation(const std::string& table) const;  // Throws its error.
  [[nodiscard]] iceberg::TableMetadata history(const std::string& table) const;  // Asks the server.
  [[nodiscard]] const work::ResolvedTarget& target() const;                      // Only with `has_target`.

 private:
  void provide_listing(const work::CatalogListing& listing);
  [[nodiscard]] bool has_exact_types(const work::Relation& table) const;
  void open_one(const std::string& key, const work::Relation& resolved);
  void provide(engine::Relation relation);

  Job& job_;
  work::Resolution resolution_;
  bool is_for_dbt_;
  bool is_resolved_ = false;
  std::map<std::string, model::TableKind> staged_;  // By key.
  std::set<std::string> provided_, under_policy_;   // By key.
  model::OpenedTables opened_;
  std::vector<model::TableRead> sources_;
};

}  // namespace lochan::worker
