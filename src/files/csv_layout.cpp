#include "files/csv_layout.h"

#include <algorithm>
#include <format>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "files/value_profile.h"

namespace lochan::files {
namespace {

constexpr std::size_t sample_rows_max = 200;
constexpr std::size_t sample_bytes_max = std::size_t{4} << 20U;
constexpr std::size_t title_rows_max = 50;

struct SampleRow {
  std::vector<std::string> cells;  // Trimmed.
  std::int64_t line = 0;
  std::size_t width = 0;  // Up to the last cell that is not empty.
  std::size_t filled = 0;
  bool follows_gap = false;

  [[nodiscard]] std::string shown(char delimiter) const {
    return excerpt(join(std::span(cells).first(width), std::string(1, delimiter)));
  }
};

struct Sample {
  std::vector<SampleRow> rows;
  bool is_broken = false;  // It ends early, where the text does not suit this delimiter.
};

Sample take_sample(Input& input, char delimiter, std::int64_t lines_to_skip) {
  Sample sample;
  CsvRows rows(input, {delimiter}, lines_to_skip);
  try {
    for (std::size_t bytes = 0; sample.rows.size() < sample_rows_max && bytes < sample_bytes_max && rows.next();) {
      SampleRow row{.line = rows.line(), .follows_gap = rows.empty_rows_before() > 0};
      for (const CsvField& field : rows.fields()) {
        row.cells.emplace_back(trim(field.text));
        bytes += sizeof(std::string) + field.text.size();
        if (row.cells.back().empty()) continue;
        row.width = row.cells.size();
        ++row.filled;
      }
      if (row.filled > 0) sample.rows.push_back(std::move(row));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::schema_mismatch && error.kind() != ErrorKind::too_large) throw;
    sample.is_broken = true;
  }
  return sample;
}

char parse_delimiter(std::string_view text) {
  if (is_word(text, "tab") || text == "\\t") return '\t';
  if (text.size() == 1 && static_cast<unsigned char>(text[0]) < 0x80 && text.find_first_of("\"\r\n") != 0)
    return text[0];
  throw Error(ErrorKind::invalid, std::format("{} cannot be a delimiter.", excerpt(text)),
              "Give --delimiter one ASCII character other than a quote or line break, or the word tab.");
}

// Excel's first line "sep=;".
std::optional<char> declared_delimiter(Input& input) {
  const TextWindow window(input);
  Cursor cursor(window.text());
  cursor.take('"');
  if (!cursor.take_word("sep=") || cursor.done()) return std::nullopt;
  const char delimiter = cursor.next();
  if (delimiter == '"' || delimiter == '\r' || delimiter == '\n') return std::nullopt;
  cursor.take_while([&](char c) { return c == '"' || c == ' ' || c == delimiter; });
  if (!cursor.done() && cursor.peek() != '\r' && cursor.peek() != '\n') return std::nullopt;
  return delimiter;
}

// Twice the number of rows that split into the same count of fields, and one more if the first row splits.
std::size_t delimiter_score(const Sample& sample) {
  std::map<std::size_t, std::size_t> rows_by_count;
  std::size_t most = 0;
  for (const SampleRow& row : sample.rows) {
    if (row.cells.size() > 1) most = std::max(most, ++rows_by_count[row.cells.size()]);
  }
  // A wrong delimiter can find more rows, by breaking up quoted lines, so a perfect split beats any count.
  if (most > 1 && most == sample.rows.size() && !sample.is_broken) most = sample_rows_max;
  if (most > 0 && sample.rows.front().cells.size() > 1) return (2 * most) + 1;
  return most > 1 && 2 * most > sample.rows.size() ? 2 * most : 0;
}

char detect_delimiter(Input& input, std::int64_t lines_to_skip) {
  constexpr std::string_view candidates = "\t;|,";
  std::vector<Sample> samples;
  std::vector<std::size_t> scores;
  for (const char candidate : candidates) {
    samples.push_back(take_sample(input, candidate, lines_to_skip));
    scores.push_back(delimiter_score(samples.back()));
  }
  const bool decimal_comma = input.options().decimal_comma;
  // With decimal commas, a comma is the delimiter only if nothing else can be and the header has it.
  if (decimal_comma && (std::ranges::count(scores, 0U) < 3 || scores.back() % 2 == 0 || input.options().no_header)) {
    scores.back() = 0;
  }
  const auto best = std::ranges::max_element(scores);
  if (*best == 0) {
    // A delimiter that breaks the first row occurs in it: reading with that one reports the fault.
    for (std::size_t i = samples.size(); i-- > 0;) {
      if (samples[i].rows.empty()) return candidates[i];
    }
    return decimal_comma ? ';' : ',';  // One column.
  }
  const char delimiter = candidates[best - scores.begin()];
  const auto rival = std::find(best + 1, scores.end(), *best);
  if (rival == scores.end() || delimiter == '\t') return delimiter;
  throw input.error_at(
      samples[best - scores.begin()].rows.front().line,
      std::format("The rows split as evenly at '{}' as at '{}'.", delimiter, candidates[rival - scores.begin()]),
      std::format("Name the right one, such as --delimiter '{}'.", delimiter));
}

// Tells the header from titles above it and from data.
class HeaderFinder {
 public:
  HeaderFinder(Input& input, char delimiter, std::int64_t lines_to_skip)
      : input_(input),
        moments_(input.options().date_format),
        delimiter_(delimiter),
        rows_(take_sample(input, delimiter, lines_to_skip).rows) {
    for (const auto* fields : {&input.options().table_columns, &input.options().column_types}) {
      for (const iceberg::Field& field : *fields) known_names_.insert(to_lower(field.name));
    }
  }

  // Empty if the file has no rows that can be read.
  std::optional<std::int64_t> header_line() {
    if (rows_.empty()) return std::nullopt;
    const std::size_t index = skip_titles();
    if (looks_like_data(index)) {
      throw input_.error_at(
          rows_[index].line, std::format("{} looks like data, not like column names.", rows_[index].shown(delimiter_)),
          std::format("Use --no-header if it is data, or --skip-rows {} if it is the header.", rows_[index].line - 1));
    }
    if (index > 0) input_.notice(std::format("Skipped {} above the header.", counted(rows_[index].line - 1, "line")));
    return rows_[index].line;
  }

 private:
  // The width that most cells of the sample belong to.
  [[nodiscard]] std::size_t table_width() const {
    std::map<std::size_t, std::size_t> cells_by_width;
    for (const SampleRow& row : rows_) cells_by_width[row.width] += row.width;
    return std::ranges::max_element(cells_by_width, {},
                                    [](const auto& entry) { return std::pair(entry.second, entry.first); })
        ->first;
  }

  [[nodiscard]] std::size_t skip_titles() const {
    const std::size_t width = table_width();
    const auto top = std::span(rows_).first(std::min(rows_.size(), title_rows_max));
    const auto found = std::ranges::find_if(top, [&](const SampleRow& row) {
      const bool is_remark = row.cells[0].starts_with("# ") && row.width != width;
      // pandas leaves the name of its index column empty.
      return !is_remark && row.width >= width && (row.filled + (row.cells[0].empty() ? 1 : 0)) * 2 > row.width;
    });
    if (found == top.begin() || found == top.end() || has_known_names(rows_.front())) return 0;
    const auto index = static_cast<std::size_t>(found - top.begin());
    const bool could_be_header = has_only_names(*found);
    const bool is_set_apart = found->follows_gap || rows_[index - 1].cells[0].starts_with('#');
    if (has_known_names(*found) || (could_be_header && (is_set_apart || heads_typed_column(index)))) return index;
    const SampleRow& first = rows_.front();
    // Otherwise the first row is the header, and rows that are too wide for it are reported as such.
    const bool may_be_title = (could_be_header && index + 1 < rows_.size()) || (first.filled == 1 && width > 2);
    if (!may_be_title) return 0;
    throw input_.error_at(
        first.line,
        std::format("{} may be the header, or a title above the wider line {}.", first.shown(delimiter_), found->line),
        std::format(
            "Use --skip-rows {} if line {} is the header. If line {} is, use --skip-rows {} and check --delimiter.",
            found->line - 1, found->line, first.line, first.line - 1));
  }

  [[nodiscard]] bool has_known_names(const SampleRow& row) const {
    const auto known = std::ranges::count_if(
        row.cells, [&](const std::string& cell) { return known_names_.contains(to_lower(cell)); });
    return static_cast<std::size_t>(known) * 2 > row.filled;
  }

  [[nodiscard]] bool has_only_names(const SampleRow& row) const {
    return std::ranges::none_of(
        row.cells, [&](const std::string& cell) { return looks_typed(cell, moments_) || is_missing_marker(cell); });
  }

  // Whether some cell of the row is text while most values below it are not.
  [[nodiscard]] bool heads_typed_column(std::size_t index) const {
    const SampleRow& head = rows_[index];
    for (std::size_t column = 0; column < head.width; ++column) {
      const auto is_absent = [&](const SampleRow& row) {
        return column >= row.width || row.cells[column].empty() || is_missing_marker(row.cells[column]);
      };
      if (is_absent(head) || looks_typed(head.cells[column], moments_)) continue;
      int balance = 0;
      for (const SampleRow& row : std::span(rows_).subspan(index + 1)) {
        if (!is_absent(row)) balance += looks_typed(row.cells[column], moments_) ? 1 : -1;
      }
      if (balance > 0) return true;
    }
    return false;
  }

  [[nodiscard]] bool looks_like_data(std::size_t index) const {
    const SampleRow& row = rows_[index];
    std::vector<std::int64_t> numbers;  // -1 for other typed cells.
    for (const std::string& cell : row.cells) {
      if (looks_typed(cell, moments_)) numbers.push_back(parse_integer(cell).value_or(-1));
    }
    const bool are_years =
        numbers.size() > 1 && std::ranges::adjacent_find(numbers) == numbers.end() &&
        std::ranges::all_of(numbers, [](std::int64_t number) { return number >= 1900 && number <= 2100; });
    return !numbers.empty() && !are_years && !has_known_names(row) && !heads_typed_column(index);
  }

  Input& input_;
  MomentParser moments_;
  char delimiter_;
  std::vector<SampleRow> rows_;
  std::unordered_set<std::string> known_names_;
};

// Names that the file has keep their spelling; made-up and repeated ones give way to them.
void make_names_unique(std::vector<std::string>& names, Input& input) {
  std::unordered_map<std::string, std::size_t> owners;
  for (std::size_t i = 0; i < names.size(); ++i) owners.emplace(to_lower(names[i]), i);
  std::unordered_map<std::string, int> last_suffixes;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool is_repeated = !names[i].empty();
    if (is_repeated && owners.at(to_lower(names[i])) == i) continue;
    const std::string stem = is_repeated ? names[i] : std::format("column{}", i + 1);
    int& suffix = last_suffixes.try_emplace(to_lower(stem), 1).first->second;
    names[i] = stem;
    while (!owners.emplace(to_lower(names[i]), i).second) names[i] = std::format("{}_{}", stem, ++suffix);
    if (is_repeated)
      input.notice(
          std::format("The header repeats {}, so column {} is named {}.", excerpt(stem), i + 1, excerpt(names[i])));
  }
}

void read_names(CsvLayout& layout, Input& input) {
  CsvRows rows(input, layout.dialect, layout.lines_above);
  const ReadOptions& options = input.options();
  if (!rows.next()) {
    throw Error(ErrorKind::schema_mismatch,
                std::format("{} has no rows{}.", input.name(), options.skip_rows > 0 ? " after the skipped lines" : ""),
                options.skip_rows > 0 ? "Lower --skip-rows." : "Check that it was exported and copied in full.");
  }
  const std::span<const CsvField> fields = rows.fields();
  layout.dialect.is_padded =
      fields.size() > 1 &&
      std::ranges::all_of(
          fields.subspan(1),
          [](const CsvField& field) { return field.is_quoted || field.is_empty() || field.text.starts_with(' '); }) &&
      std::ranges::any_of(fields.subspan(1),
                          [](const CsvField& field) { return !field.is_quoted && !field.is_empty(); });
  for (const CsvField& field : fields) {
    const std::size_t index = layout.names.size();
    if (options.no_header) {
      layout.names.push_back(index < options.table_columns.size() ? options.table_columns[index].name : "");
    } else if (field.text.contains('\0')) {
      throw input.error_at(field.line, "The header has a NUL character.",
                           "If the file is UTF-16, use --encoding utf-16le.", ErrorKind::invalid);
    } else {
      layout.names.emplace_back(trim(field.text));
    }
    if (!layout.names.back().empty()) layout.named_count = index + 1;
  }
  make_names_unique(layout.names, input);
}

}  // namespace

CsvLayout find_layout(Input& input) {
  const ReadOptions& options = input.options();
  if (options.skip_rows.value_or(0) < 0) {
    throw Error(ErrorKind::invalid, "--skip-rows cannot be negative.", "Give the number of lines above the header.");
  }
  CsvLayout layout;
  const std::optional<char> declared = declared_delimiter(input);
  layout.lines_above = std::max<std::int64_t>(options.skip_rows.value_or(0), declared ? 1 : 0);
  if (!options.delimiter.empty()) {
    layout.dialect.delimiter = parse_delimiter(options.delimiter);
  } else {
    layout.dialect.delimiter = declared ? *declared : detect_delimiter(input, layout.lines_above);
  }
  if (!options.skip_rows && !options.no_header) {
    const std::optional<std::int64_t> line =
        HeaderFinder(input, layout.dialect.delimiter, layout.lines_above).header_line();
    if (line) layout.lines_above = *line - 1;
  }
  read_names(layout, input);
  return layout;
}

}  // namespace lochan::files
