// The database as a script of dbt's sees it: the lake, the task's own table as a draft, and tables that last only as
// long as the task. Nothing reaches the lake from here; the task publishes the draft once its checks have passed.
#pragma once

#include "worker/dbt/messages.h"
#include "worker/dbt/origins.h"
#include "worker/dbt/script.h"
#include "worker/write/table_write.h"

namespace lochan::worker::dbt {

class Workspace {
 public:
  // Without a table of its own, as for a test, it changes only those that it makes.
  Workspace(Job& job, Inputs& inputs, std::optional<TableName> own);

  Answer run(std::string_view script, bool is_users);
  std::unique_ptr<engine::Rows> query(std::string_view sql);  // Whose rows the project's own code gets.
  std::optional<model::TableKind> find(const TableName& name, bool is_users);
  void take(const TableName& name, engine::Rows& rows);
  void trace(std::string_view sql);

  // What the script has left under the table's name: a view's SQL, or else rows.
  struct Outcome {
    std::string view_sql;
    std::unique_ptr<TableWrite> table;
  };
  Outcome finish();

  [[nodiscard]] const Origins& origins() const { return origins_; }
  [[nodiscard]] bool has_used_old_rows() const { return has_used_old_rows_; }
  // It has seen something that no table's stamp vouches for, such as that one is missing.
  [[nodiscard]] bool varies() const { return varies_; }

 private:
  struct Entry {
    std::unique_ptr<TableWrite> table;
    std::string view_sql;
    Texts view_reads;
    bool is_dropped = false;
    bool is_temporary = false;
    bool is_former = false;  // The published table under another name.
  };

  [[nodiscard]] bool is_own(const TableName& name) const { return own_ && own_->key() == name.key(); }
  [[nodiscard]] std::optional<model::TableKind> published_kind() const;
  // The tables of the lake among these and beneath them, apart from the task's own.
  Texts open(const Texts& tables, bool lists_catalog, bool reads_rows);
  [[nodiscard]] bool reads_draft(const Texts& tables) const;
  [[nodiscard]] bool reaches(const Texts& tables, const TableName& name) const;  // Also through its own views.
  void use_old_rows();
  void write(const ScriptStatement& statement, const engine::WriteFacts& facts, bool is_users);
  void create(const ScriptStatement& statement, const engine::WriteFacts& facts);
  void change(const std::string& sql, const engine::WriteFacts& facts);
  void alter(const std::string& sql, const TableName& name, TableWrite& table);
  void rename(const TableName& from, const TableName& to);
  void drop(const TableName& name);
  void require_writable(const TableName& name);
  TableWrite& emptied(const TableName& name);
  void fill(const TableName& name, engine::Rows& rows);
  void show(const TableName& name);

  Job& job_;
  Inputs& inputs_;
  std::optional<TableName> own_;
  std::map<std::string, Entry> entries_;  // By key.
  Origins origins_;
  bool has_used_old_rows_ = false;
  bool varies_ = false;
};

}  // namespace lochan::worker::dbt
