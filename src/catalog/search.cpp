#include "catalog/search.h"

#include <algorithm>
#include <format>
#include <optional>

#include "base/text.h"
#include "catalog/descriptions.h"

namespace lochan::catalog {
namespace {

using access::Action;

constexpr std::size_t text_characters_max = 200;
constexpr std::size_t snippet_bytes_max = 160;
constexpr std::size_t snippet_lead_bytes = 40;
constexpr std::size_t run_id_characters_min = 4;

enum class Rank : std::uint8_t { exact, prefix, inside, description };
enum class Kind : std::uint8_t { table, column, run, principal };
constexpr auto kind_names = std::to_array<std::string_view>({"table", "column", "run", "principal"});

// Orders the tables by their best hit, as `Hit` orders hits. So the first N hits all lie in the first N tables.
constexpr std::string_view tables_by_best_hit =
    "SELECT table_id, namespace, table_name FROM (SELECT table_id, namespace, table_name, name, least("
    "CASE WHEN NOT ?5 THEN 8 WHEN instr(name, ?2) = 0 THEN CASE WHEN instr(description, ?2) > 0 THEN 6 ELSE 8 END "
    "WHEN instr(name, ?4) > 0 THEN 0 WHEN instr(name, ?3) > 0 THEN 2 ELSE 4 END, "
    "CASE WHEN NOT ?6 THEN 8 WHEN instr(column_names, ?2) = 0 THEN CASE WHEN instr(column_descriptions, ?2) > 0 THEN 7 "
    "ELSE 8 END "
    "WHEN instr(column_names, ?4) > 0 THEN 1 WHEN instr(column_names, ?3) > 0 THEN 3 ELSE 5 END) AS best "
    "FROM search_texts WHERE environment_id = ?1) WHERE best < 8 ORDER BY best, name, table_id LIMIT ?7";

struct Hit {
  Rank rank;
  Kind kind;
  std::string order;
  Json fields;
};

// Each of a table's two names stands between line breaks, which a search text cannot hold.
std::string names_of(const Table& table) {
  return std::format("\n{}\n{}\n", fold_case(table.name.dotted()), fold_case(table.name.name));
}

class Search {
 public:
  Search(Transaction& transaction, const Actor& actor, const SearchRequest& request)
      : transaction_(transaction),
        actor_(actor),
        kind_(request.kind),
        text_(fold_case(request.text)),
        wanted_(request.offset + request.limit + 1) {}

  std::vector<Hit> run() {
    if (wants(Kind::table) || wants(Kind::column)) find_tables();
    if (wants(Kind::run) && actor_.caller.may(Action::read_environment, actor_.scope())) find_runs();
    if (wants(Kind::principal) && actor_.caller.may(Action::manage_principal, {})) find_principals();
    std::ranges::stable_sort(hits_, {}, [](const Hit& hit) { return std::tie(hit.rank, hit.kind, hit.order); });
    return std::move(hits_);
  }

 private:
  [[nodiscard]] bool wants(Kind kind) const {
    return kind_.empty() || kind_ == kind_names.at(std::to_underlying(kind));
  }

  [[nodiscard]] std::optional<Rank> rank_among(std::string_view lines) const {
    if (!lines.contains(text_)) return std::nullopt;
    if (lines.contains('\n' + text_ + '\n')) return Rank::exact;
    return lines.contains('\n' + text_) ? Rank::prefix : Rank::inside;
  }
  [[nodiscard]] std::optional<Rank> rank_of(std::string_view name) const {
    return rank_among('\n' + fold_case(name) + '\n');
  }

  // Folding may change lengths, so the start is only near the match.
  [[nodiscard]] std::string snippet_of(std::string_view description) const {
    const std::size_t match = fold_case(description).find(text_);
    if (match != std::string::npos && match > snippet_lead_bytes && description.size() > snippet_bytes_max) {
      description.remove_prefix(utf8_prefix(description, match - snippet_lead_bytes).size());
    }
    return std::string(utf8_prefix(description, snippet_bytes_max));
  }

  void add_described(Kind kind, std::optional<Rank> by_name, const std::string& description, const Table& table,
                     Json fields) {
    if (!wants(kind) || (!by_name && !fold_case(description).contains(text_))) return;
    fields.update({{"matched", by_name ? "name" : "description"},
                   {"snippet", text_or_null(snippet_of(description))},
                   {"namespace", table.name.namespace_path},
                   {"table", table.name.name},
                   {"table_kind", table.row["kind"]}});
    hits_.push_back({by_name.value_or(Rank::description), kind, names_of(table) + table.id, std::move(fields)});
  }

  void add_table(const Table& table) {
    const std::string name = table.name.dotted();
    add_described(Kind::table, rank_among(names_of(table)), text_or(description_of(table), "description"), table,
                  {{"name", name}});
    for (const Json& column : table.columns()) {
      const std::string& column_name = text_of(column, "name");
      add_described(Kind::column, rank_of(column_name), text_or(column, "description"), table,
                    {{"name", name + '.' + column_name}, {"column", column_name}, {"column_type", column["type"]}});
    }
  }

  void find_tables() {
    const bool reads_all = actor_.caller.may(Action::read_table, actor_.scope());
    std::int64_t taken = 0;
    for (const Json& row : transaction_.rows(
             tables_by_best_hit, {actor_.environment.id, text_, '\n' + text_, '\n' + text_ + '\n', wants(Kind::table),
                                  wants(Kind::column), reads_all ? wanted_ : INT64_MAX})) {
      const TableName name{.namespace_path = text_of(row, "namespace"), .name = text_of(row, "table_name")};
      if (!actor_.caller.may(Action::read_table, actor_.table_scope(name, text_of(row, "table_id")))) continue;
      add_table(table_by_id(transaction_, text_of(row, "table_id")));
      if (++taken == wanted_) break;
    }
  }

  // The newest first within each rank.
  void find_runs() {
    const bool may_be_id = text_.size() >= run_id_characters_min;
    for (Json& run : transaction_.rows("SELECT id AS name, id AS run_id, job, repository, status, "
                                       "CASE WHEN ?2 IN (id, lower(job), lower(repository)) THEN 0 "
                                       "WHEN (?3 AND instr(id, ?2) = 1) OR 1 IN (instr(lower(job), ?2), "
                                       "instr(lower(repository), ?2)) THEN 1 ELSE 2 END AS rank, "
                                       "CASE WHEN ?3 AND instr(id, ?2) = 1 THEN 'id' WHEN instr(lower(job), ?2) > 0 "
                                       "THEN 'job' ELSE 'repository' END AS matched "
                                       "FROM runs WHERE environment_id = ?1 "
                                       "AND ((?3 AND instr(id, ?2) = 1) OR instr(lower(job), ?2) > 0 OR "
                                       "instr(lower(repository), ?2) > 0) ORDER BY rank, seq DESC LIMIT ?4",
                                       {actor_.environment.id, text_, may_be_id, wanted_})) {
      hits_.push_back({static_cast<Rank>(integer_of(run, "rank")), Kind::run, {}, std::move(run)});
    }
  }

  void find_principals() {
    for (Json& principal :
         transaction_.rows("SELECT name, name AS principal, type AS principal_type, 'name' AS matched, "
                           "CASE WHEN key = ?1 THEN 0 WHEN instr(key, ?1) = 1 THEN 1 ELSE 2 END AS rank "
                           "FROM principals WHERE instr(key, ?1) > 0 ORDER BY rank, key LIMIT ?2",
                           {text_, wanted_})) {
      hits_.push_back({static_cast<Rank>(integer_of(principal, "rank")), Kind::principal, {}, std::move(principal)});
    }
  }

  Transaction& transaction_;
  const Actor& actor_;
  std::string kind_;
  std::string text_;
  std::int64_t wanted_;
  std::vector<Hit> hits_;
};

}  // namespace

void index_for_search(Transaction& transaction, const std::string& table_id) {
  const Table table = table_by_id(transaction, table_id);
  transaction.execute("DELETE FROM search_texts WHERE table_id = ?1", {table_id});
  if (!table.row["dropped_at"].is_null()) return;
  std::string names = "\n";
  std::string descriptions;
  for (const Json& column : table.columns()) {
    names += fold_case(text_of(column, "name")) + '\n';
    if (!column["description"].is_null()) descriptions += fold_case(text_of(column, "description")) + '\n';
  }
  transaction.insert("search_texts", {{"table_id", table_id},
                                      {"environment_id", table.row["environment_id"]},
                                      {"namespace", table.name.namespace_path},
                                      {"table_name", table.name.name},
                                      {"name", names_of(table)},
                                      {"description", fold_case(text_or(description_of(table), "description"))},
                                      {"column_names", names},
                                      {"column_descriptions", descriptions}});
}

Json search(Transaction& transaction, const Actor& actor, const SearchRequest& request) {
  if (trim(request.text).empty() || character_count(request.text) > text_characters_max ||
      !is_plain_line(request.text)) {
    throw Error(ErrorKind::invalid,
                std::format("A search text is one line of 1 to {} visible characters.", text_characters_max));
  }
  if (!request.kind.empty() && !std::ranges::contains(kind_names, request.kind)) {
    throw Error(ErrorKind::invalid, std::format("{} is not a kind of result.", excerpt(request.kind)),
                "Use table, column, run or principal.");
  }
  const std::vector<Hit> hits = Search(transaction, actor, request).run();
  const std::int64_t end = request.offset + request.limit;
  Json results = Json::array();
  for (std::int64_t i = request.offset; i < std::min(end, std::ssize(hits)); ++i) {
    Json& result = results.emplace_back(Json{{"kind", kind_names.at(std::to_underlying(hits[i].kind))}});
    result.update(
        pick(hits[i].fields, {"name", "matched", "snippet", "namespace", "table", "table_kind", "column", "column_type",
                              "run_id", "job", "repository", "status", "principal", "principal_type"}));
  }
  return {
      {"results", results}, {"limit", request.limit}, {"offset", request.offset}, {"has_more", std::ssize(hits) > end}};
}

}  // namespace lochan::catalog
