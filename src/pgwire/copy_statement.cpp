#include "pgwire/copy_statement.h"

#include <format>
#include <ranges>

#include "base/text.h"

namespace lochan::pgwire {
namespace {

using model::CopyKind;

class CopyParser {
 public:
  explicit CopyParser(const Statement& statement) : statement_(statement) {}

  Portal portal() {
    Portal made;
    if (take("binary")) options_["format"] = {"binary"};
    const bool has_query = is_at("(");
    const std::string source = has_query ? query() : table();
    if (!has_query && is_at("(")) made.copied_columns = names();
    const bool takes_rows = !has_query && take("from");
    if (!takes_rows && !take("to")) throw bad_syntax(statement_);
    if (!take("stdin") && !take("stdout"))
      throw SqlError("42501", "COPY cannot reach the server's files or programs.",
                     "Use STDIN or STDOUT, as psql's \\copy does.");
    take("with");
    is_at("(") ? listed_options() : plain_options();
    if (is_at("where"))
      throw SqlError(not_supported, "WHERE in COPY is not supported.", "Delete those rows afterwards.");
    if (at_ < statement_.tokens.size()) throw bad_syntax(statement_);
    made.copy = format();
    const std::string columns =
        join(made.copied_columns | std::views::transform(sql_identifier) | std::ranges::to<Texts>(), ", ");
    if (takes_rows) {
      made.statement = only_statement(std::format("INSERT INTO {} {} SELECT * FROM pg_copied_rows()", source,
                                                  columns.empty() ? "" : '(' + columns + ')'));
      return made;
    }
    made.statement =
        only_statement(has_query ? source : std::format("SELECT {} FROM {}", columns.empty() ? "*" : columns, source));
    if (!made.statement->writing_verb().empty())
      throw SqlError(not_supported, "COPY of a change's rows is not supported.");
    return made;
  }

 private:
  [[nodiscard]] bool is_at(std::string_view value) const {
    if (at_ >= statement_.tokens.size()) return false;
    const Token& token = statement_.tokens[at_];
    return token.value == value && (token.kind == Token::Kind::word || token.kind == Token::Kind::other);
  }

  bool take(std::string_view value) { return is_at(value) && ++at_ > 0; }

  const Token& next() {
    if (at_ >= statement_.tokens.size()) throw bad_syntax(statement_);
    return statement_.tokens[at_++];
  }

  std::string query() {
    const std::size_t start = next().end;
    for (int depth = 1; (depth += (is_at("(") ? 1 : 0) - (is_at(")") ? 1 : 0)) > 0;) next();
    return statement_.sql.substr(start, next().offset - start);
  }

  std::string table() {
    std::string name = sql_identifier(next().value);
    while (take(".")) name += '.' + sql_identifier(next().value);
    return name;
  }

  Texts names() {
    const bool has_brackets = take("(");
    Texts all{next().value};
    while (take(",")) all.push_back(next().value);
    if (has_brackets && !take(")")) throw bad_syntax(statement_);
    return all;
  }

  void listed_options() {
    for (bool has_more = take("("); has_more; has_more = take(",")) {
      Texts& value = options_[next().value];
      value = is_at("(") ? names() : is_at(",") || is_at(")") ? Texts{"true"} : Texts{next().value};
    }
    if (!take(")")) throw bad_syntax(statement_);
  }

  // As they were written before PostgreSQL 9.
  void plain_options() {
    while (at_ < statement_.tokens.size() && !is_at("where")) {
      take("using");
      const std::string word = next().value;
      if (word == "binary" || word == "csv") {
        options_["format"] = {word};
      } else if (word == "header" || word == "freeze") {
        options_[word] = {"true"};
      } else if (word == "force") {
        const std::string prefix = take("not") ? "force_not_" : "force_";
        Texts& columns = options_[prefix + next().value];
        columns = names();
      } else {
        take("as");
        options_[word == "delimiters" ? "delimiter" : word] = {next().value};
      }
    }
  }

  Texts option(const std::string& name, Texts otherwise = {}) {
    auto given = options_.extract(name);
    return given ? std::move(given.mapped()) : std::move(otherwise);
  }

  std::string value_of(const std::string& name, const std::string& otherwise) {
    return option(name, {otherwise}).front();
  }

  std::string character_of(const std::string& name, const std::string& otherwise) {
    std::string value = value_of(name, otherwise);
    if (value.size() != 1 || value == "\n" || value == "\r")
      throw SqlError("22023", std::format("The {} of COPY must be one character of one byte, and no line end.", name));
    return value;
  }

  model::CopyFormat format() {
    model::CopyFormat made{.kind = parse_enum<CopyKind>(to_lower(value_of("format", "text")))};
    option("freeze");
    if (!std::ranges::contains(split("utf8 utf-8 unicode", ' '), to_lower(value_of("encoding", "utf8"))))
      throw SqlError(not_supported, "COPY in another encoding than UTF8 is not supported.",
                     "Convert the file, as iconv does.");
    const bool is_csv = made.kind == CopyKind::csv;
    const std::string header = to_lower(value_of("header", "false"));
    made.checks_header = header == "match";
    made.has_header = !std::ranges::contains(split("false off 0", ' '), header);
    if (made.kind != CopyKind::binary) {
      made.delimiter = character_of("delimiter", is_csv ? "," : "\t");
      made.null = value_of("null", is_csv ? "" : "\\N");
    }
    if (is_csv) {
      made.quote = character_of("quote", "\"");
      made.escape = character_of("escape", made.quote);
      made.always_quoted = option("force_quote");
      made.never_null = option("force_not_null");
      made.null_if_quoted = option("force_null");
    }
    const bool is_escape =
        made.kind == CopyKind::text && (made.delimiter == "\\" || made.delimiter == "." ||
                                        std::isalnum(static_cast<unsigned char>(made.delimiter[0])) != 0);
    if (made.kind != CopyKind::binary &&
        (is_escape || made.delimiter == made.quote || made.null.contains(made.delimiter)))
      throw SqlError("22023", std::format("{} cannot be the delimiter of this COPY.", excerpt(made.delimiter)));
    if (!options_.empty())
      throw SqlError(not_supported, std::format("The option {} is not supported for COPY as {}.",
                                                excerpt(options_.begin()->first), to_string(made.kind)));
    return made;
  }

  const Statement& statement_;
  std::size_t at_ = 1;
  std::map<std::string, Texts> options_;
};

}  // namespace

Portal portal_of_copy(const Statement& statement) { return CopyParser(statement).portal(); }

}  // namespace lochan::pgwire
