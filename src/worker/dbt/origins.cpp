#include "worker/dbt/origins.h"

#include "base/codec.h"
#include "base/text.h"

namespace lochan::worker::dbt {
namespace {

void add_new(Texts& known, const Texts& tables) {
  for (const std::string& table : tables) {
    if (!std::ranges::contains(known, to_lower(table), to_lower)) known.push_back(table);
  }
}

void add_new(std::vector<model::TracedSource>& known, const std::vector<model::TracedSource>& sources) {
  const auto text_of = [](const model::TracedSource& source) { return encode_text(source); };
  for (const model::TracedSource& source : sources) {
    if (!std::ranges::contains(known, text_of(source), text_of)) known.push_back(source);
  }
}

}  // namespace

void Origins::note_values(const std::string& sql, const Texts& tables) {
  add_new(value_tables_, tables);
  const auto trace = [&] { return engine::trace_query(job_.session(), sql); };
  if (const auto traced = sql.empty() || tables.empty() ? std::nullopt : try_trace(job_, trace)) {
    add_new(values_, traced->sources);
    return;
  }
  for (const work::Relation* table : inputs_.with_those_beneath(tables)) {
    if (table->view_sql.empty())
      add_new(values_, {{.table = table->name.key(), .flows = {{.flow = {.passage = model::Passage::computed}}}}});
  }
}

void Origins::note_write(const Texts& tables) { add_new(written_from_, tables); }

void Origins::note_model(const std::string& sql, const Texts& tables) {
  add_new(model_tables_, tables);
  auto traced = sql.empty() ? std::nullopt : try_trace(job_, [&] { return engine::trace_query(job_.session(), sql); });
  if (!traced) {
    is_opaque_ = true;
  } else if (model_) {
    add_new(model_->sources, traced->sources);
  } else {
    model_ = std::move(traced);
  }
}

Making Origins::making(const std::string& program) const {
  Making making{.program = program, .reads = model_tables_};
  add_new(making.reads, written_from_);
  // A project may have replaced one of the macros that write.
  if (!is_opaque_ && making.reads.size() == model_tables_.size()) making.traced = model_;
  making.add_values(values_, value_tables_);
  return making;
}

}  // namespace lochan::worker::dbt
