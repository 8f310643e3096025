#include "project/load.h"

#include <algorithm>
#include <format>
#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "base/codec.h"
#include "base/hash.h"
#include "base/text.h"
#include "project/asset_header.h"
#include "project/dependencies.h"
#include "project/header_checks.h"
#include "project/layout.h"
#include "project/python_assets.h"
#include "project/selection.h"
#include "project/settings.h"
#include "project/source_text.h"
#include "project/sources.h"

namespace lochan::project {
namespace {

constexpr std::size_t cycle_names_shown_max = 20;

// A file's header and what the parser says of its SQL.
struct Query {
  SqlFile file;
  std::optional<SqlFacts> facts;  // Unset if the SQL has a problem.
};

void check_output_columns(const Words& names, int line, FileReader& reader) {
  std::set<std::string> seen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) {
      reader.problem(line, std::format("Column {} of the query is computed and has no name. Add one with AS.", i + 1));
    } else if (!seen.insert(to_lower(names[i])).second) {
      reader.problem(line, std::format("The query has two columns named {}. Rename one with AS.", excerpt(names[i])));
    }
  }
}

class Loader {
 public:
  Loader(const std::vector<SourceFile>& files, const SqlAnalyzer& analyze, const LoadOptions& options,
         const PythonDeclarations& python)
      : analyze_(&analyze),
        options_(&options),
        python_(&python),
        layout_(place_files(files, findings_)),
        root_(parse_settings()),
        copied_(place_sources()),
        graph_(layout_.assets.size()) {}

  LoadedProject load() {
    for (const PlacedFile& file : layout_.assets) {
      positions_[to_lower(file.table)] = manifest_.assets.size();
      manifest_.assets.push_back({.name = file.table});
      asset_names_.push_back(file.table);
    }
    load_settings();
    if (options_->define)
      std::ranges::move(options_->define(settings_.variables, layout_.macros), std::back_inserter(findings_.problems));
    std::ranges::copy(python_->problems, std::back_inserter(findings_.problems));
    std::vector<Node> headers;
    headers.reserve(layout_.assets.size());
    for (std::size_t i = 0; i < layout_.assets.size(); ++i)
      headers.push_back(copied_.contains(i) ? load_copied(i) : load_asset(i));
    report_cycles();
    for (std::size_t i = 0; i < headers.size(); ++i) refuse_reading_artifacts(i);
    for (std::size_t i = 0; i < headers.size(); ++i) load_header_checks(headers[i], layout_.assets[i]);
    for (PlacedFile& file : layout_.checks) load_check_file(file);
    order_manifest();
    LoadedProject project{.manifest = std::move(manifest_),
                          .problems = std::move(findings_.problems),
                          .warnings = std::move(findings_.warnings),
                          .hints = std::move(findings_.hints),
                          .outside_reads = std::move(outside_reads_),
                          .defaults = settings_.defaults,
                          .dbt = settings_.dbt};
    for (const auto& [job, line] : settings_.job_lines)
      project.job_places[job] = {layout_.settings->reader.path(), line};
    return project;
  }

 private:
  std::optional<Node> parse_settings() {
    return layout_.settings && layout_.settings->text ? layout_.settings->reader.parse(*layout_.settings->text, 1)
                                                      : std::nullopt;
  }

  void load_settings() {
    if (root_) settings_ = read_settings(*root_, *options_, layout_.settings->reader, manifest_);
  }

  // A source's tables follow the assets that have files.
  std::map<std::size_t, SourceTable> place_sources() {
    std::map<std::size_t, SourceTable> placed;
    if (!root_) return placed;
    FileReader& reader = layout_.settings->reader;
    std::set<std::string> names;
    for (const PlacedFile& file : layout_.assets) names.insert(to_lower(file.table));
    for (SourceTable& table : read_sources(*root_, options_->environment, reader)) {
      if (layout_.assets.size() == assets_max) {
        reader.problem(table.header.line, std::format("A project has at most {}.", counted(assets_max, "asset")));
        break;
      }
      if (!names.insert(to_lower(table.name)).second) {
        reader.problem(table.header.line,
                       std::format("The project already builds {}. Give this table another name.", table.name));
        continue;
      }
      layout_.assets.push_back({.reader = reader, .table = table.name});
      placed[layout_.assets.size() - 1] = std::move(table);
    }
    return placed;
  }

  Node load_copied(std::size_t position) {
    const SourceTable& table = copied_.at(position);
    FileReader& reader = layout_.assets[position].reader;
    Asset& asset = manifest_.assets[position] = settings_.defaults;
    asset.name = table.name;
    asset.path = reader.path();
    asset.materialize = Materialize::table;
    asset.source = table.source;
    asset.sql_line = table.header.line;
    asset.fingerprint = sha256_hex(encode_text(table.source));
    Target& target =
        targets_[to_lower(asset.name)] = {.name = asset.name, .key = read_key(table.header["key"], reader)};
    LoadOptions options = *options_;
    options.timeout_max_seconds = std::numeric_limits<double>::infinity();
    read_asset_header(table.header, target.columns, {}, options, reader, asset);
    asset.write = table.write;
    return table.header;
  }

  std::optional<Query> load_query(PlacedFile& placed) const {
    auto file = placed.text ? split_sql_file(*placed.text, placed.reader) : std::nullopt;
    if (!file) return std::nullopt;
    Query query{.file = std::move(*file)};
    const std::string& sql = query.file.sql;
    const int line = query.file.sql_line;
    const Node header = query.file.header.value_or(Node{});
    const bool is_spark = header["engine"].text == "spark";
    if (sql.empty()) {
      placed.reader.problem(line, "The file has no query. Write one SELECT.");
    } else if (count_characters(sql) > options_->statement_chars_max) {
      const auto limit = static_cast<std::int64_t>(options_->statement_chars_max);
      placed.reader.problem(line, std::format("The query has more than {}. Split it up.", counted(limit, "character")));
    } else if (is_spark && header["inputs"].is_set()) {
      query.facts = {.tables = placed.reader.texts(header["inputs"]), .normalized = sql};
    } else if (SqlFacts facts = (*analyze_)(sql); facts.error.empty()) {
      if (!facts.sql.empty() && is_spark) placed.reader.problem(line, "A Spark asset cannot use variables or macros.");
      if (!facts.sql.empty()) query.file.sql = std::move(facts.sql);
      query.facts = std::move(facts);
    } else if (is_spark) {
      placed.reader.problem(line + std::max(facts.error_line - 1, 0),
                            "The tables of this query cannot be found, as DuckDB's parser does not take it. List them "
                            "in the header, as 'inputs: [namespace.table]'.");
    } else if (facts.error.contains("syntax error") && (sql.contains("{{") || sql.contains("{%"))) {
      placed.reader.problem(line + std::max(facts.error_line - 1, 0),
                            facts.error +
                                ". There is no Jinja: name tables as namespace.table, and put config in the header. A "
                                "folder with dbt_project.yml is read by dbt itself.");
    } else {
      placed.reader.problem(line + std::max(facts.error_line - 1, 0), facts.error);
    }
    return query;
  }

  // Returns the header, whose checks must wait until all assets are known.
  Node load_asset(std::size_t position) {
    PlacedFile& placed = layout_.assets[position];
    Asset& asset = manifest_.assets[position] = settings_.defaults;
    asset.name = placed.table;
    asset.path = placed.reader.path();
    asset.retries = std::min(asset.retries, options_->retries_max);
    Target& target = targets_[to_lower(asset.name)] = {.name = asset.name};
    if (placed.is_python) return load_python(position, target);
    auto query = load_query(placed);
    knows_all_reads_ = knows_all_reads_ && query && query->facts;
    if (!query) return {};
    asset.sql = query->file.sql;
    asset.sql_line = query->file.sql_line;
    if (const auto& facts = query->facts) {
      asset.fingerprint = sha256_hex(facts->normalized);
      asset.reads = resolve_reads(facts->tables, asset.sql, asset.sql_line, placed.reader);
      target.columns = Columns(facts->output_columns);
      check_output_columns(facts->output_columns.value_or(Words{}), asset.sql_line, placed.reader);
    }
    link_reads(position);
    std::optional<Node>& header = query->file.header;
    if (!header) return {};
    header->line = query->file.header_line;
    return read_header(position, std::move(*header), target);
  }

  Node read_header(std::size_t position, Node header, Target& target) {
    FileReader& reader = layout_.assets[position].reader;
    read_asset_header(header, target.columns, settings_, *options_, reader, manifest_.assets[position]);
    target.keeps_history = manifest_.assets[position].write == Write::history;
    target.key = read_key(header["key"], reader);
    return header;
  }

  Node load_python(std::size_t position, Target& target) {
    FileReader& reader = layout_.assets[position].reader;
    Asset& asset = manifest_.assets[position];
    const auto declared = python_->assets.find(asset.path);
    if (declared == python_->assets.end()) {
      knows_all_reads_ = false;
      if (python_->problems.empty()) reader.problem(1, "A Python asset's file ends in .py, in lower case.");
      return {};
    }
    const PythonDeclaration& declaration = declared->second;
    Node header = node_of_literal(declaration.header);
    asset.sql_line = declaration.line;
    asset.fingerprint = declaration.fingerprint;
    for (const Node& input : read_python_keys(declaration, python_->indexes, header, reader, asset)) {
      for (std::string& table : resolve_reads({input.text}, {}, input.line, reader)) {
        if (!std::ranges::contains(asset.reads, to_lower(table), to_lower)) asset.reads.push_back(std::move(table));
      }
    }
    link_reads(position);
    return read_header(position, std::move(header), target);
  }

  void link_reads(std::size_t position) {
    const Asset& asset = manifest_.assets[position];
    for (const std::string& table : asset.reads) {
      const auto needed = position_of(table);
      if (!needed) sources_.try_emplace(to_lower(table), table);
      // A function may read what its last run wrote.
      if (needed && (needed != position || !asset.is_python())) graph_.add(position, *needed);
    }
  }

  [[nodiscard]] bool is_artifact(const std::string& table) const {
    const auto position = position_of(table);
    return position && manifest_.assets[*position].is_artifact();
  }

  void refuse_reading_artifacts(std::size_t position) {
    const Asset& asset = manifest_.assets[position];
    for (const std::string& table : asset.reads) {
      if (asset.is_python() || !is_artifact(table)) continue;
      layout_.assets[position].reader.problem(
          asset.sql_line + line_of_table(asset.sql, table),
          std::format("{} is an artifact, which only Python assets can read.", table));
    }
  }

  [[nodiscard]] std::optional<std::size_t> position_of(const std::string& table) const {
    const auto found = positions_.find(to_lower(table));
    return found == positions_.end() ? std::nullopt : std::optional(found->second);
  }

  // Each table once, with assets in their own spelling.
  Words resolve_reads(const Words& tables, std::string_view sql, int sql_line, FileReader& reader) {
    constexpr std::string_view catalog = "lochan.";
    std::map<std::string, std::string> distinct;
    for (const std::string& written : tables) {
      const std::string table = written.substr(to_lower(written).starts_with(catalog) ? catalog.size() : 0);
      const std::string key = to_lower(table);
      if (const auto position = position_of(table)) {
        distinct.try_emplace(key, asset_names_[*position]);
      } else if (!table.contains('.')) {
        reader.problem(sql_line + line_of_table(sql, table), lacks_namespace(table));
      } else if (distinct.try_emplace(key, table).second && noted_reads_.emplace(reader.path(), key).second) {
        outside_reads_.push_back({.table = table, .path = reader.path(), .line = sql_line + line_of_table(sql, table)});
      }
    }
    Words reads;
    for (auto& entry : distinct) reads.push_back(std::move(entry.second));
    return reads;
  }

  [[nodiscard]] std::string lacks_namespace(const std::string& table) const {
    const std::string ending = '.' + to_lower(table);
    const auto near =
        std::ranges::find_if(asset_names_, [&](const auto& name) { return to_lower(name).ends_with(ending); });
    return std::format(
        "The table {} needs its namespace. {}", excerpt(table),
        near == asset_names_.end() ? "Write namespace.table." : std::format("Did you mean '{}'?", *near));
  }

  void report_cycles() {
    for (const auto& cycle : graph_.order().cycles) {
      const Asset& first = manifest_.assets[cycle.front()];
      Words names;
      for (const std::size_t position : cycle) names.push_back(asset_names_[position]);
      const int line = first.sql_line + line_of_table(first.sql, names[1 % names.size()]);
      if (names.size() > cycle_names_shown_max) {
        names.resize(cycle_names_shown_max);
        names.push_back(std::format("({} more)", cycle.size() - cycle_names_shown_max));
      }
      layout_.assets[cycle.front()].reader.problem(
          line, std::format("Assets must not read each other in a cycle: {} -> {}. Remove one of these reads.",
                            join(names, " -> "), first.name));
    }
  }

  void load_header_checks(const Node& header, PlacedFile& file) {
    const Target& own = targets_.at(to_lower(file.table));
    for (Check& check : read_header_checks(header, own, targets_, settings_.on_failure, file.reader)) {
      check.reads = resolve_reads(check.reads, {}, check.sql_line, file.reader);
      const int line = check.sql_line;
      add_check(std::move(check), line, file.reader);
    }
  }

  // The table of a check's folder, as the project spells it.
  std::string checked_table(PlacedFile& file) const {
    if (const auto position = position_of(file.table)) return asset_names_[*position];
    if (const auto source = sources_.find(to_lower(file.table)); source != sources_.end()) return source->second;
    if (knows_all_reads_) {
      Words known = asset_names_;
      for (const auto& entry : sources_) known.push_back(entry.second);
      const std::string nearest = suggestion(file.table, known);
      file.reader.problem(1, std::format("No asset builds or reads {}, the table of this check's folder. {}",
                                         file.table, nearest.empty() ? "Move or remove the check." : nearest));
    }
    return file.table;
  }

  void load_check_file(PlacedFile& file) {
    FileReader& reader = file.reader;
    Check check{.name = file.check, .table = checked_table(file), .path = reader.path()};
    if (++check_file_counts_[to_lower(check.table)] == check_files_per_table_max + 1) {
      reader.problem(1, std::format("A table has at most {} check files. Combine some, or use 'tests' in its header.",
                                    check_files_per_table_max));
    }
    if (is_artifact(check.table))
      reader.problem(1, std::format("{} is an artifact, which has no rows to check.", check.table));
    const auto query = load_query(file);
    if (!query) return;
    check.sql = query->file.sql;
    check.sql_line = query->file.sql_line;
    const Node header = query->file.header.value_or(Node{});
    reader.is_mapping(header, {"description", "on_failure"});
    check.description = reader.text(header["description"]).value_or("");
    check.on_failure = read_on_failure(header["on_failure"], reader).value_or(settings_.on_failure);
    if (const auto& facts = query->facts) {
      check.reads = resolve_reads(facts->tables, check.sql, check.sql_line, reader);
      if (!std::ranges::contains(check.reads, to_lower(check.table), to_lower)) {
        reader.problem(check.sql_line, std::format("The check must read {}, the table of its folder.", check.table));
      }
    }
    add_check(std::move(check), header["on_failure"].line, reader);
  }

  void add_check(Check check, int on_failure_line, FileReader& reader) {
    if (const auto [other, is_new] = check_paths_.try_emplace(to_lower(check.full_name()), check.path); !is_new) {
      reader.problem(1, std::format("The header of {} already makes a check named {}. Rename this file.", other->second,
                                    excerpt(check.name)));
      return;
    }
    if (const auto position = position_of(check.table)) {
      const Asset& asset = manifest_.assets[*position];
      if (check.on_failure == OnFailure::keep &&
          (asset.materialize == Materialize::view || asset.write != Write::replace)) {
        reader.problem(on_failure_line,
                       std::format("'keep' is only for tables that each run replaces, and {} is {}. Use block or warn.",
                                   asset.name, asset.materialize == Materialize::view ? "a view" : "appended to"));
      }
      order_after_reads(*position, check, reader);
    }
    manifest_.checks.push_back(std::move(check));
  }

  void order_after_reads(std::size_t position, const Check& check, FileReader& reader) {
    for (const std::string& table : check.reads) {
      const auto needed = position_of(table);
      if (!needed || *needed == position || graph_.add_unless_cyclic(position, *needed)) continue;
      reader.warning(check.sql_line,
                     std::format("The check {} reads {}, which is built after {}. It sees that table as the last run "
                                 "left it, and errors if there is none yet.",
                                 excerpt(check.name), table, check.table));
    }
  }

  void order_manifest() {
    std::vector<Asset> ordered;
    for (const std::size_t position : graph_.order().nodes) {
      Asset& asset = ordered.emplace_back(std::move(manifest_.assets[position]));
      for (const std::size_t needed : graph_.needs(position)) asset.depends_on.push_back(asset_names_[needed]);
    }
    manifest_.assets = std::move(ordered);
    std::ranges::stable_sort(manifest_.checks, {}, &Check::table);
  }

  const SqlAnalyzer* analyze_;
  const LoadOptions* options_;
  const PythonDeclarations* python_;
  Findings findings_;
  Layout layout_;
  std::optional<Node> root_;
  std::map<std::size_t, SourceTable> copied_;  // By position.
  Dependencies graph_;
  Settings settings_;
  Manifest manifest_;
  Words asset_names_;
  bool knows_all_reads_ = true;
  std::vector<OutsideRead> outside_reads_;
  std::set<std::pair<std::string, std::string>> noted_reads_;

  // By name in lower case.
  Targets targets_;
  std::map<std::string, std::size_t> positions_;
  std::map<std::string, std::string> sources_;  // Outside tables that assets read.
  std::map<std::string, std::size_t> check_file_counts_;
  std::map<std::string, std::string> check_paths_;
};

}  // namespace

LoadedProject load_project(const std::vector<SourceFile>& files, const SqlAnalyzer& analyze, const LoadOptions& options,
                           const PythonDeclarations& python) {
  LoadedProject project = Loader(files, analyze, options, python).load();
  if (!options.is_for_dbt) check_jobs(project);
  std::ranges::stable_sort(project.problems, {},
                           [](const Problem& problem) { return std::tie(problem.path, problem.line); });
  return project;
}

void check_jobs(LoadedProject& project) {
  std::set<std::string> checked;
  for (const Job& job : project.manifest.jobs) {
    const Problem& place = project.job_places.at(job.name);
    for (const Texts* selectors : {&job.select, &job.exclude}) {
      for (const std::string& selector : *selectors) {
        if (!checked.insert(selector).second) continue;
        if (checked.size() > assets_max) {
          project.problems.push_back(
              {place.path, place.line,
               std::format("A project's jobs have at most {}.", counted(assets_max, "pattern"))});
          return;
        }
        try {
          selected_tables(project.manifest, {selector}, std::nullopt);
        } catch (const Error& error) {
          project.problems.push_back({place.path, place.line, followed_by(error.what(), error.hint())});
        }
      }
    }
  }
}

}  // namespace lochan::project
