#include <algorithm>
#include <cmath>
#include <set>

#include "dialect/errors.h"
#include "dialect/values/moment_text.h"
#include "dialect/values/plain_values.h"

namespace lochan::dialect {
namespace {

class IntervalReader {
 public:
  explicit IntervalReader(std::string_view text) : text_(text) {}

  // P1Y2M3DT4H5M6S
  Interval read_iso() {
    std::string_view rest = text_.substr(1);
    for (bool is_clock = false; !rest.empty();) {
      const std::size_t size = rest.find_first_not_of("-0123456789.");
      if (size == std::string_view::npos) refuse_text();
      const std::size_t place = std::string_view(is_clock ? "---HMS" : "YMWD").find(rest[size]);
      if (size == 0 && rest[0] == 'T') {
        is_clock = true;
      } else if (place == std::string_view::npos) {
        refuse_text();
      } else {
        static constexpr std::array by_day{Unit::year, Unit::month, Unit::week, Unit::day};
        static constexpr std::array by_clock{Unit::hour, Unit::minute, Unit::second};
        add_count(rest.substr(0, size), is_clock ? by_clock.at(place - 3) : by_day.at(place));
      }
      rest.remove_prefix(size + 1);
    }
    return total();
  }

  // From the end, since a number's unit follows it.
  Interval read(IntervalFields fields) {
    std::vector<std::string> words = split_words();
    const bool is_ago = !words.empty() && words.back() == "ago";
    if (is_ago) words.pop_back();
    std::optional<Unit> unit;
    bool awaits_number = false;
    for (const std::string& word : words | std::views::reverse) {
      if (is_letter(word.back())) {
        if (word.ends_with("infinity")) refuse("An infinite interval");
        unit = find_unit(word);
        if (awaits_number || !unit) refuse_text();
        awaits_number = true;
        continue;
      }
      if (word.contains(':')) {
        add_clock(word, fields.first == Unit::minute && fields.last == Unit::second);
        unit = Unit::day;
      } else if (const std::size_t dash = word.find('-', 1); dash != std::string::npos) {
        add_count(word.substr(0, dash), Unit::year);
        add_count((word.starts_with('-') ? "-" : "") + word.substr(dash + 1), Unit::month);
        unit = Unit::month;
      } else {
        add_count(word, unit.value_or(fields.last));
        unit = unit.value_or(fields.last) == Unit::hour ? Unit::day : unit.value_or(fields.last);
      }
      awaits_number = false;
    }
    if (awaits_number) refuse_text();
    return is_ago ? -total() : total();
  }

 private:
  [[noreturn]] void refuse_text() const {
    fail(std::format("invalid input syntax for type interval: {}", excerpt(text_)), "Write it as '1 day 02:30:00'.");
  }

  [[nodiscard]] Interval total() const {
    if (seen_.empty()) refuse_text();
    return checked_interval(months_, days_, micros_);
  }

  [[nodiscard]] std::vector<std::string> split_words() const {
    std::vector<std::string> words;
    char last = ' ';
    for (const char c : to_lower(text_)) {
      const bool is_after_sign = !words.empty() && (words.back() == "-" || words.back() == "+");
      const bool is_gap = is_blank(c) || c == '@' || c == ',';
      if (!is_gap && !is_after_sign && (last == ' ' || is_letter(c) != is_letter(last))) words.emplace_back();
      if (!is_gap) words.back() += c;
      last = is_gap ? ' ' : c;
    }
    return words;
  }

  void add_clock(const std::string& word, bool is_minutes) {
    std::vector<std::string> parts = split(word.substr(word[0] == '-' || word[0] == '+' ? 1 : 0), ':');
    if (parts.size() == 2 && (is_minutes || parts[1].contains('.'))) parts.insert(parts.begin(), "0");
    if (parts.size() == 2) parts.emplace_back("0");
    const auto hours = parse_integer(parts[0]);
    const auto minutes = parse_integer(parts[1]);
    const auto seconds = parse_real(parts.back());
    if (parts.size() != 3 || !hours || !minutes || !seconds || *minutes < 0 || *minutes > 59 || *seconds < 0 ||
        *seconds >= 61)
      refuse_text();
    for (const Unit unit : {Unit::hour, Unit::minute, Unit::second}) note(unit);
    const Wide size = (Wide{*hours} * hour_micros) + (*minutes * minute_micros) + std::llrint(*seconds * 1e6);
    micros_ += word[0] == '-' ? -size : size;
  }

  void note(Unit unit) {
    if (!seen_.insert(unit).second) refuse_text();
  }

  // A fraction of a year gives whole months. That of a smaller unit passes down to days and microseconds.
  void add_count(std::string_view number, Unit unit) {
    if (number.empty() || unit > Unit::millennium || unit == Unit::quarter) refuse_text();
    note(unit);
    const std::size_t point = std::min(number.find('.'), number.size());
    const std::size_t start = number[0] == '-' || number[0] == '+' ? 1 : 0;
    const auto whole = point == start ? 0 : parse_integer(number.substr(start, point - start));
    const auto rest = parse_real('0' + std::string(number.substr(point)) + '0');
    if (!whole || !rest || number.size() == start) refuse_text();
    if (*whole > INT32_MAX && unit >= Unit::day) fail_range("interval");
    const int sign = number[0] == '-' ? -1 : 1;
    static constexpr std::array<std::int64_t, 13> sizes{1, 1000, second_micros, minute_micros, hour_micros, 1, 7, 1,
                                                        3, 12,   120,           1200,          12'000};
    const std::int64_t size = sizes.at(std::to_underlying(unit));
    double fraction = sign * *rest * static_cast<double>(unit == Unit::month ? 30 : size);
    if (unit < Unit::day) {
      micros_ += Wide{sign} * *whole * size;
    } else {
      (unit < Unit::month ? days_ : months_) += sign * *whole * size;
      (unit <= Unit::month ? days_ : months_) +=
          unit <= Unit::month ? static_cast<std::int64_t>(fraction) : std::llrint(fraction);
      fraction = unit <= Unit::month ? (fraction - std::trunc(fraction)) * day_micros : 0;
    }
    micros_ += static_cast<std::int64_t>(fraction) + std::llrint(fraction - std::trunc(fraction));
  }

  std::string_view text_;
  std::set<Unit> seen_;
  std::int64_t months_ = 0, days_ = 0;
  Wide micros_ = 0;
};

}  // namespace

Interval fitted(Interval span, IntervalFields fields) {
  if (fields.last != Unit::second) return truncate(fields.last, span);
  span.micros = rounded_micros(span.micros, fields.places);
  return span;
}

Interval parse_interval(std::string_view text, IntervalFields fields) {
  IntervalReader reader(text);
  return fitted(text.starts_with('P') ? reader.read_iso() : reader.read(fields), fields);
}

}  // namespace lochan::dialect
