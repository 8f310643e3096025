#include "model/manifest.h"

#include "base/codec_through.h"

namespace lochan::project {
namespace {

LOCHAN_ENUM(AssetEngine, "an engine that this version knows", duckdb, spark);

// An asset as its JSON has it.
struct DeclaredAsset {
  Asset asset;
  std::optional<std::string> sql;  // Absent where it is kept from the reader.
  std::optional<Write> write;      // Absent for a view.
  AssetEngine engine = AssetEngine::duckdb;
  LOCHAN_FIELDS(required(asset.name), asset.path, sql, asset.sql_line, asset.fingerprint, asset.materialize, write,
                asset.refresh, nullable(asset.watermark), asset.key, nullable(asset.valid_from), asset.close_missing,
                asset.partition_by, asset.sort_by, asset.evolve_schema, nullable(asset.description),
                nullable(asset.owner), asset.tags, asset.columns, asset.retries, asset.retry_delay_seconds,
                asset.timeout_seconds, asset.reads, asset.depends_on, asset.details, asset.source, asset.python, engine,
                omit(asset.dbt));
};

struct TagDetails {
  std::map<std::string, Texts> column_tags;
  LOCHAN_FIELDS(column_tags);
};

DeclaredAsset declaration_of(const Asset& asset) {
  DeclaredAsset declared{.asset = asset, .engine = asset.runs_on_spark ? AssetEngine::spark : AssetEngine::duckdb};
  if (!asset.sql.empty() || asset.is_python() || asset.is_copied()) declared.sql = asset.sql;
  if (asset.materialize != Materialize::view) declared.write = asset.write;
  return declared;
}

Asset asset_of(DeclaredAsset&& declared) {
  declared.asset.sql = std::move(declared.sql).value_or("");
  declared.asset.write = declared.write.value_or(Write::replace);
  declared.asset.runs_on_spark = declared.engine == AssetEngine::spark;
  return std::move(declared).asset;
}

}  // namespace

const Codec& plain_codec(std::type_identity<Asset> /*type*/) { return codec_through(declaration_of, asset_of); }

std::map<std::string, Texts> Asset::column_tags() const { return decode_text<TagDetails>(details.text).column_tags; }

Texts Asset::history_columns() const {
  return {name.substr(name.rfind('.') + 1) + "_key", "valid_from", "valid_to", "is_current"};
}

}  // namespace lochan::project
