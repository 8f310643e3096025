#pragma once

#include <limits>
#include <string>

#include "engine/duck/chunks.h"
#include "engine/refresh/step.h"

namespace lochan::engine::refresh {

// The changes cannot be applied, or are not worth applying. `reason` ends the sentence "The table was rebuilt, as…".
struct GivingUp : std::runtime_error {
  explicit GivingUp(const std::string& reason) : std::runtime_error(reason) {}
};

// Builds on plans and runs them, in one session.
class Workbench {
 public:
  explicit Workbench(SessionState& state) : session(state) {}

  // Our own SQL, in which the inputs are the tables i0, i1, … with the columns c0, c1, ….
  [[nodiscard]] Plan sql(const std::string& text, const Plans& inputs) const;
  [[nodiscard]] Formula call(const std::string& function, const Formulas& arguments) const;
  [[nodiscard]] Formula fold(const std::string& function, const Formulas& arguments,
                             const dd::Expression* condition = nullptr) const;
  [[nodiscard]] Formula cast(const Formula& value, const dd::LogicalType& type) const;
  [[nodiscard]] Plan cast(const Plan& rows, const Types& types) const;
  // Adds the table to the session, and returns what its name then stands for.
  [[nodiscard]] dd::TableCatalogEntry& provide(Relation table) const;

  [[nodiscard]] std::unique_ptr<Chunks> run(const Plan& plan, dd::vector<std::string> names) const;
  // Computes the rows now, into memory that can spill. Gives up past `rows_max`.
  [[nodiscard]] Plan keep(const Plan& plan, idx_t rows_max = std::numeric_limits<idx_t>::max()) const;
  [[nodiscard]] Plan keep(Chunks& rows, idx_t rows_max = std::numeric_limits<idx_t>::max()) const;
  [[nodiscard]] dd::Value value(const Plan& one_row) const;
  [[nodiscard]] std::int64_t number(const std::string& text, const Plans& inputs) const;  // 0 for NULL.

  SessionState& session;

 private:
  [[nodiscard]] std::unique_ptr<Chunks> start(dd::unique_ptr<dd::SQLStatement> statement, bool reads_little) const;
  void compute_pending(const Plan& plan) const;
};

// "c2, c3, c4"
std::string column_list(idx_t from, idx_t to, std::string_view table = {});
dd::vector<std::string> column_names(idx_t count);

}  // namespace lochan::engine::refresh
