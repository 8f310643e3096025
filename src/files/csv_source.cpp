#include <algorithm>
#include <format>

#include "base/text.h"
#include "files/batch_builder.h"
#include "files/csv_layout.h"
#include "files/source.h"
#include "files/value_profile.h"

namespace lochan::files {
namespace {

// The rows below the header, checked for their number of fields.
class DataRows {
 public:
  DataRows(Input& input, const CsvLayout& layout)
      : input_(input), layout_(layout), rows_(input, layout.dialect, layout.lines_above) {
    if (!input.options().no_header) rows_.next();
  }

  bool next() {
    if (!rows_.next()) return false;
    if (rows_.fields().size() != field_count_ || field_count_ > layout_.names.size()) check_width();
    empty_rows_ += rows_.empty_rows_before();
    return true;
  }

  // At least the named columns.
  [[nodiscard]] std::span<const CsvField> fields() const { return rows_.fields(); }
  [[nodiscard]] std::int64_t empty_rows() const { return empty_rows_; }

 private:
  // The header or the rows may end in extra delimiters, but all rows alike: one row that is longer than the others has
  // a stray delimiter, which shifted its values.
  void check_width() {
    const std::span<const CsvField> fields = rows_.fields();
    const std::size_t columns = layout_.names.size();
    const bool suits_header =
        fields.size() >= layout_.named_count &&
        std::ranges::all_of(fields.subspan(std::min(columns, fields.size())), &CsvField::is_empty);
    if (suits_header && field_count_ == 0) {
      field_count_ = fields.size();
      first_line_ = rows_.line();
    }
    if (suits_header && fields.size() == field_count_) return;
    std::string shown;
    for (const CsvField& field : fields) shown.append(field.text).push_back(layout_.dialect.delimiter);
    shown.pop_back();
    const bool against_row =
        field_count_ != 0 && (input_.options().no_header || (suits_header && field_count_ != columns));
    throw input_.error_at(
        rows_.line(),
        std::format("The row {} has {}, but {} has {}.", excerpt(shown), counted(std::ssize(fields), "field"),
                    against_row ? std::format("line {}", first_line_) : "the header",
                    against_row ? field_count_ : columns),
        columns == 1 ? "Check --delimiter and --skip-rows. For one column of numbers such as 1,5 use --decimal-comma."
                     : "Complete or remove the row, and quote values that hold the delimiter. If the file was split "
                       "wrongly, use --delimiter or --skip-rows.");
  }

  Input& input_;
  const CsvLayout& layout_;
  CsvRows rows_;
  std::size_t field_count_ = 0;
  std::int64_t first_line_ = 0;
  std::int64_t empty_rows_ = 0;
};

// Whether the row starts as the totals below a spreadsheet's table do.
bool is_labelled_total(std::span<const CsvField> fields) {
  const auto first = std::ranges::find_if_not(fields, &CsvField::is_empty);
  if (first == fields.end()) return false;
  Cursor label(without_padding(first->text));
  label.take_word("grand ");
  if (!label.take_word("total") && !label.take_word("sum")) return false;
  label.take_word("s");
  label.take(':');
  return label.done();
}

class CsvBatches : public Batches {
 public:
  CsvBatches(Input& input, const CsvLayout& layout, const ColumnPlan& row, const ValueRules& rules)
      : input_(input), rows_(input, layout), builder_(row, rules, input), column_count_(row.children.size()) {}

  std::shared_ptr<arrow::RecordBatch> next() override {
    while (!builder_.is_full() && rows_.next()) append(rows_.fields());
    std::shared_ptr<arrow::RecordBatch> batch = builder_.finish();
    if (batch) return batch;
    if (rows_.empty_rows() > 0) input_.notice(std::format("Skipped {}.", counted(rows_.empty_rows(), "empty row")));
    if (total_line_ > 0)
      input_.notice(std::format("Line {} looks like a row of totals, and was loaded as data.", total_line_));
    return nullptr;
  }

 private:
  void append(std::span<const CsvField> fields) {
    total_line_ = is_labelled_total(fields) ? fields.front().line : 0;
    if (fields.size() < column_count_) {  // Only unnamed columns can be lacking.
      padded_.assign(fields.begin(), fields.end());
      padded_.resize(column_count_, {.line = fields.back().line});
      fields = padded_;
    }
    builder_.append(fields);
  }

  Input& input_;
  DataRows rows_;
  BatchBuilder builder_;
  std::size_t column_count_;
  std::vector<CsvField> padded_;
  std::int64_t total_line_ = 0;
};

class CsvSource : public Source {
 public:
  explicit CsvSource(Input& input)
      : input_(input), layout_(find_layout(input)), rules_(input.options(), layout_.dialect.delimiter) {
    check_chosen_columns(input, layout_.names);
    std::vector<ColumnPlan>& columns = row_.children;
    for (const std::string& name : layout_.names) columns.push_back(plan_column(name, input.options()));
    if (std::ranges::all_of(columns, &ColumnPlan::is_given)) {
      // Most such files never need the extra pass.
      for (std::size_t i = 0; i < columns.size(); ++i) {
        columns[i].survey = [this, i] {
          if (profiles_.empty()) survey(0);
          return profiles_[i].spelling(agreed_);
        };
      }
      return;
    }
    survey(0.4);
    while (columns.size() > std::max<std::size_t>(used_count_, 1) && !columns.back().is_given) columns.pop_back();
    for (std::size_t i = 0; i < columns.size(); ++i) profiles_[i].settle(columns[i], agreed_, input);
  }

  [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override { return to_arrow_schema(row_.children); }

  std::unique_ptr<Batches> read() override {
    input_.begin_pass(1);
    return std::make_unique<CsvBatches>(input_, layout_, row_, rules_);
  }

 private:
  void survey(double share_of_progress) {
    const Input::Pass outer = input_.begin_pass(share_of_progress);
    std::vector<ValueProfile> profiles;
    profiles.reserve(row_.children.size());
    for (const ColumnPlan& column : row_.children) profiles.emplace_back(rules_, column);
    for (DataRows rows(input_, layout_); rows.next();) {
      const std::span<const CsvField> fields = rows.fields();
      const std::size_t count = std::min(fields.size(), profiles.size());
      for (std::size_t i = 0; i < count; ++i) {
        const std::string_view text = without_padding(fields[i].text);
        if (text.empty()) continue;
        used_count_ = std::max(used_count_, i + 1);
        if (!input_.is_null_text(text)) profiles[i].add_text(text, fields[i].line);
      }
    }
    SpellingVotes votes;
    for (const ValueProfile& profile : profiles) votes.add(profile.evidence());
    agreed_ = votes.agreed();
    profiles_ = std::move(profiles);
    input_.resume_pass(outer);
  }

  Input& input_;
  CsvLayout layout_;
  ValueRules rules_;
  ColumnPlan row_{.type = {.kind = iceberg::TypeKind::structure}};
  std::vector<ValueProfile> profiles_;
  Spelling agreed_;
  std::size_t used_count_ = layout_.named_count;  // Columns up to the last that has a name or a value.
};

}  // namespace

std::unique_ptr<Source> open_csv(Input& input) { return std::make_unique<CsvSource>(input); }

}  // namespace lochan::files
