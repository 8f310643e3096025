// Where the values of a table that dbt builds come from, for the record that policies follow.
#pragma once

#include "worker/write/making.h"

namespace lochan::worker::dbt {

class Origins {
 public:
  Origins(Job& job, const Inputs& inputs) : job_(job), inputs_(inputs) {}

  // A template has seen the result of this query, and may write it into any column. An empty one is not to be traced.
  void note_values(const std::string& sql, const Texts& tables);
  void note_write(const Texts& tables);
  // The rows that are written next are this query's.
  void note_model(const std::string& sql, const Texts& tables);
  void note_other_code() { is_opaque_ = true; }  // Which may move any value anywhere.

  [[nodiscard]] const Texts& tables_of_values() const { return value_tables_; }
  [[nodiscard]] const std::vector<model::TracedSource>& values() const { return values_; }
  [[nodiscard]] Making making(const std::string& program) const;

 private:
  Job& job_;
  const Inputs& inputs_;
  std::vector<model::TracedSource> values_;
  Texts value_tables_, model_tables_, written_from_;
  std::optional<engine::TracedQuery> model_;
  bool is_opaque_ = false;
};

}  // namespace lochan::worker::dbt
