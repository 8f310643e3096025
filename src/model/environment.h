#pragma once

#include "model/common.h"

namespace lochan::model {

// Where in an environment someone works. On `main`, all of it is empty.
struct BranchChoice {
  BranchId branch;
  std::string branch_name;
  BranchId run_branch;          // Lies over that, and hides a run's tables until the run ends.
  bool is_transaction = false;  // The hidden branch is a transaction's instead.
  LOCHAN_FIELDS(omit(branch), omit(branch_name), omit(run_branch), omit(is_transaction));
};

// The parts of an environment that never change, and a branch of it.
struct Environment {
  EnvironmentId id;
  std::string name;
  std::string storage_root;  // With no slash at the end.
  BranchChoice at;
  LOCHAN_FIELDS(id, name, storage_root, flat(at));

  // We delete files only in these two.
  [[nodiscard]] std::string managed_folder() const { return storage_root + "/managed"; }
  [[nodiscard]] std::string artifacts_folder() const { return storage_root + "/artifacts"; }
  [[nodiscard]] BranchId main_branch() const { return BranchId(id); }
  [[nodiscard]] BranchId visible_branch() const { return at.branch ? at.branch : main_branch(); }
  [[nodiscard]] BranchId working_branch() const { return at.run_branch ? at.run_branch : visible_branch(); }
  // A run's namespaces show at once, and a transaction's do not.
  [[nodiscard]] BranchId namespace_branch() const { return at.is_transaction ? at.run_branch : visible_branch(); }
  [[nodiscard]] bool is_main() const { return !at.branch && !at.run_branch; }
  [[nodiscard]] Environment on(BranchChoice choice) const { return {id, name, storage_root, std::move(choice)}; }
  [[nodiscard]] Environment in_run(BranchId hidden) const { return on({at.branch, at.branch_name, std::move(hidden)}); }
  [[nodiscard]] Environment in_transaction(BranchId hidden) const {
    return on({at.branch, at.branch_name, std::move(hidden), true});
  }
  [[nodiscard]] std::string address() const { return at.branch ? name + '@' + at.branch_name : name; }
};

// When a table drops itself: after some days without use, on a date, or never.
struct RetentionRule {
  std::optional<std::int64_t> days;
  std::string on;  // YYYY-MM-DD
  bool never = false;
  std::string set_by;
  std::optional<Time> set_at;
  LOCHAN_FIELDS(days, nullable(on), never, nullable(set_by), set_at);
};

struct SparkCluster {
  std::string master;
  TextMap conf;
  std::string catalog_url;
  LOCHAN_FIELDS(master, conf, nullable(catalog_url));
};

LOCHAN_ENUM(Ownership, "a kind of ownership", owned, taking_over, foreign);

struct EnvironmentRecord : Environment {
  TextMap storage_options;
  std::string storage_secret_ref;
  TextMap properties;
  bool is_protected = false;
  std::optional<RetentionRule> retention;  // For tables with no rule of their own.
  std::optional<SparkCluster> spark;
  Time created_at;
  std::optional<Time> deleted_at, purge_after, purged_at;
  // The root's marker has the `claim`, or the id where that is empty, and the `write_clock` as far as `marked_clock`.
  Ownership ownership = Ownership::owned;
  std::string claim;
  std::int64_t write_clock = 0, marked_clock = 0;
  std::optional<Time> taken_over_at;
  LOCHAN_FIELDS(inherited<Environment>(this), storage_options, nullable(storage_secret_ref), properties, is_protected,
                retention, spark, created_at, deleted_at, purge_after, purged_at, ownership, nullable(claim),
                write_clock, marked_clock, taken_over_at);
};

struct Namespace {
  std::string path;
  TextMap properties;
  LOCHAN_FIELDS(path, properties);
};

// A backup holds no table's files, so the instance keeps those that it names.
struct Backup {
  BackupId id;
  std::string label;  // Its file, or what else the files are kept for.
  Time made_at, kept_until;
  LOCHAN_FIELDS(id, label, made_at, kept_until);

  static Backup from_now(std::string label, int days) {
    const Time time = now();
    return {BackupId::make(), std::move(label), time, time + std::chrono::days(days)};
  }
};

inline constexpr int usual_backup_days = 7;

struct PinnedFile {
  std::string location;
  Time kept_until;  // In the past for a file whose backups have lately ended.
  LOCHAN_FIELDS(location, kept_until);
};

}  // namespace lochan::model
