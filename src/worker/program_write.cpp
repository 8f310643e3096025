#include "worker/program_write.h"

#include <format>

#include "engine/results.h"
#include "worker/given_rows.h"
#include "worker/programs.h"
#include "worker/python_task.h"
#include "worker/spark_task.h"

namespace lochan::worker {
namespace {

constexpr std::string_view program_evolve_hint =
    "Cast the columns to the table's types, or set evolve_schema for the asset.";

void write_by_python(Job& job, const project::Asset& asset, const Inputs& inputs, TableWrite& table,
                     std::optional<engine::KeyedWrite> keyed) {
  const std::filesystem::path path = run_python(job, asset, inputs, table.watermark_query(asset.watermark));
  if (std::filesystem::is_empty(path)) {
    if (table.target().is_published && (asset.write == project::Write::append || asset.write == project::Write::merge))
      return;
    throw failure_with_code(job, "build_failed",
                            std::format("{}: It yielded no batch, so its columns are unknown.", asset.path),
                            "Yield an empty frame for no rows.");
  }
  std::string sql;
  with_file_rows(job, "file://" + path.string(), {.format = files::Format::arrow, .file_name = "the function's result"},
                 [&](engine::Rows& rows) {
                   if (keyed) {
                     sql = provide_rows(job, rows);
                     return;
                   }
                   table.follow_watermarked(rows.fields(), asset.watermark, asset.evolve_schema, program_evolve_hint);
                   table.write_rows(rows);
                 });
  if (!keyed) return;
  keyed->watermark.reset();  // The function has chosen its rows.
  table.write_by_key(sql, *keyed, asset.evolve_schema, program_evolve_hint);
}

}  // namespace

void write_by_program(Job& job, const project::Asset& asset, const Inputs& inputs, TableWrite& table,
                      const std::string& sql, std::optional<engine::KeyedWrite> keyed) {
  if (asset.is_python()) {
    write_by_python(job, asset, inputs, table, std::move(keyed));
    return;
  }
  SparkRun spark(job, asset, inputs, table);
  if (keyed) {
    table.write_by_key(spark.provide(sql), *keyed, asset.evolve_schema, program_evolve_hint);
    return;
  }
  const std::string highest = table.watermark_query(asset.watermark);
  spark.write(sql, highest.empty() ? std::nullopt : engine::first_text(job.session(), highest), program_evolve_hint);
}

}  // namespace lochan::worker
