#include "worker/tasks/asset_rows.h"

#include <format>

#include "worker/programs/program_write.h"
#include "worker/write/increment.h"
#include "worker/write/replacement.h"

namespace lochan::worker {
namespace {

// A history cannot be made again from today's rows, so a full refresh spares it.
project::Asset fully_refreshed(Job& job, project::Asset asset) {
  if (asset.write == project::Write::history) {
    job.log("A full refresh keeps the history. To start it anew, delete the table.");
    return asset;
  }
  job.log("Refreshing in full.");
  asset.write = project::Write::replace;
  asset.watermark.clear();
  asset.evolve_schema = true;
  return asset;
}

// A restatement is a keyed write too, with no key if the asset appends.
std::optional<engine::KeyedWrite> keyed_write_of(Job& job, const work::BuildTask& task, const project::Asset& asset,
                                                 const Target& target) {
  const bool may_restate = target.is_published && !asset.watermark.empty() && !asset.is_python();
  const std::string restated_from = may_restate ? task.restate_from.value_or("") : "";
  if (asset.key.empty() && restated_from.empty()) return {};
  if (!restated_from.empty())
    job.log(std::format("Restating the rows whose {} is {} or more{}.", asset.watermark, restated_from,
                        task.restate_to ? ", and less than " + *task.restate_to : ""));
  engine::KeyedWrite write{.key = asset.key, .valid_from = asset.valid_from, .closes_missing = asset.close_missing};
  if (!asset.watermark.empty())
    write.watermark = {.table = task.table,
                       .column = asset.watermark,
                       .restated_from = restated_from,
                       .restated_to = restated_from.empty() ? "" : task.restate_to.value_or("")};
  if (asset.write == project::Write::history) write.version_key = asset.history_columns().front();
  return write;
}

iceberg::WriteKind write_kind_of(const project::Asset& asset, bool is_keyed) {
  if (asset.write == project::Write::replace) return iceberg::WriteKind::replace;
  return is_keyed ? iceberg::WriteKind::change : iceberg::WriteKind::append;
}

}  // namespace

AssetRows::AssetRows(Job& job, const work::BuildTask& task, const project::Asset& declared, Inputs& inputs,
                     Target target)
    : job_(job),
      inputs_(inputs),
      declared_(declared),
      asset_(task.full_refresh ? fully_refreshed(job, declared) : declared),
      keyed_(keyed_write_of(job, task, asset_, target)),
      table_(job, std::move(target), write_kind_of(asset_, keyed_.has_value())),
      making_{.program = declared.fingerprint, .reads = declared.reads} {
  table_.set_layout({.partition_by = asset_.partition_by, .sort_by = asset_.sort_by});
  if (task.keeps_columns) table_.refuse_lost_columns();
}

void AssetRows::write(const std::string& sql, storage::JointFlush& files) {
  const Target& target = table_.target();
  const bool adds_to_table = !is_replaced() && target.is_published;
  if (adds_to_table) inputs_.open(std::array{target.name.dotted()});
  // A full refresh has no watermark, but leaves the record that the next run goes on from.
  std::optional<Increment> increment;
  if (!declared_.watermark.empty()) {
    const engine::Watermark plain{.table = target.name, .column = asset_.watermark};
    increment.emplace(job_, inputs_, table_, keyed_ ? keyed_->watermark.value_or(plain) : plain, asset_.key, "");
  }
  if (asset_.runs_program()) {
    write_by_program(job_, asset_, inputs_, table_, sql, keyed_, increment ? &*increment : nullptr);
  } else {
    if (increment) increment->find_in_query(sql);
    write_unflushed(target, files, [&] { write_by_sql(sql); });
  }
  derive(sql);
  if (!increment) return;
  increment->record(is_replaced());
  if (adds_to_table) job_.log(account_.emplace(increment->account()).reason);
}

void AssetRows::write_by_sql(const std::string& sql) {
  constexpr std::string_view hint =
      "Cast the columns to the table's types, or set `evolve_schema: true` in the asset's header.";
  if (keyed_) {
    table_.write_by_key(sql, *keyed_, asset_.evolve_schema, hint);
  } else if (declared_.write == project::Write::replace) {
    Replacement replacement(job_, asset_, inputs_, table_, sql);
    job_.log(account_.emplace(replacement.write(hint)).reason);
    obstacle_ = replacement.obstacle;
    making_.traced = std::move(replacement.traced);
  } else {
    table_.write_query(sql, asset_.watermark, asset_.evolve_schema, hint);
  }
}

void AssetRows::derive(const std::string& sql) {
  if (!making_.traced && !asset_.runs_program())
    making_.traced = try_trace(job_, [&] { return engine::trace_query(job_.session(), sql); });
  if (asset_.write == project::Write::history) {
    making_.add_computed(asset_.history_columns().front(), asset_.key);
    for (const char* bound : {"valid_from", "valid_to"}) making_.add_computed(bound, {asset_.valid_from});
  }
  making_.add_values(values_.first, values_.second);
  table_.derive(inputs_, making_);
}

void write_unflushed(const Target& target, storage::JointFlush& files, const std::function<void()>& write) {
  const iceberg::Snapshot* snapshot = target.metadata.current_snapshot();
  if (!target.exists || (snapshot != nullptr && snapshot->count("total-data-files") > 0)) {
    files.gather(write);
  } else {
    write();
  }
}

}  // namespace lochan::worker
