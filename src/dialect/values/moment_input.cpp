// Reads the usual spellings of dates and times. One that PostgreSQL might read in another way is an error.
#include <algorithm>
#include <cmath>

#include "dialect/errors.h"
#include "dialect/values/moment_text.h"
#include "dialect/values/plain_values.h"

namespace lochan::dialect {
namespace {

bool is_all_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

int number_in(std::string_view digits) {
  if (digits.size() > 9) fail_range("date/time field value");
  int number = 0;
  for (const char digit : digits) number = (number * 10) + (digit - '0');
  return number;
}

int month_named(const std::string& word) {
  for (int month = 1; month <= 12; ++month) {
    const std::string name = to_lower(month_name(month));
    if (word == name || word == name.substr(0, 3)) return month;
  }
  return word == "sept" ? 9 : 0;
}

bool is_weekday(const std::string& word) {
  for (int day = 0; day < 7; ++day) {
    if (word.size() >= 3 && to_lower(weekday_name(day)).starts_with(word)) return true;
  }
  return false;
}

class MomentReader {
 public:
  MomentReader(const Formats& formats, std::string_view text, std::string_view type)
      : formats_(formats), text_(text), type_(type), rest_(text) {
    while (!rest_.empty()) read_field();
    if (!special && (!numbers_.empty() || month_ != 0)) date = assembled_date();
    if (meridiem_hours_ < 0) return;
    if (!micros || *micros >= 13 * hour_micros) refuse_text();
    micros = (*micros % (12 * hour_micros)) + (meridiem_hours_ * hour_micros);
  }

  [[noreturn]] void refuse_text() const {
    fail(std::format("invalid input syntax for type {}: {}", type_, excerpt(text_)),
         "Write it as 2031-05-17 14:30:00+02.");
  }

  [[nodiscard]] Timestamp local() const {
    if (!date) refuse_text();
    return timestamp_of(*date, micros.value_or(0));
  }

  std::optional<Date> date;
  std::optional<std::int64_t> micros;
  std::optional<Zone> zone;
  std::optional<int> seconds_east;
  std::optional<Timestamp> special;  // The same in every zone.

 private:
  template <typename Test>
  std::string_view take_while(const Test& belongs) {
    const auto size = static_cast<std::size_t>(std::ranges::find_if_not(rest_, belongs) - rest_.begin());
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  bool take(char c) { return rest_.starts_with(c) && (rest_.remove_prefix(1), true); }
  [[nodiscard]] bool has_whole_date() const { return date || numbers_.size() + (month_ != 0 ? 1 : 0) == 3; }

  void read_field() {
    if (is_blank(rest_[0]) || rest_[0] == ',') {
      rest_.remove_prefix(1);
    } else if (is_digit(rest_[0])) {
      read_number();
    } else if (is_letter(rest_[0])) {
      read_word();
    } else if (rest_[0] == '+' || rest_[0] == '-') {
      read_signed();
    } else {
      refuse_text();
    }
  }

  // Between the parts of a date.
  void skip_separator() {
    if (!has_whole_date() && rest_.size() > 1 && std::string_view("-/.").contains(rest_[0])) rest_.remove_prefix(1);
  }

  void read_number() {
    const std::string_view digits = take_while(is_digit);
    const bool wants_time = has_whole_date() || type_ == "time";
    if (take(':')) {
      const std::string_view minutes = take_while(is_digit);
      const std::string_view seconds = take(':') ? take_while(is_digit) : "";
      if (minutes.empty()) refuse_text();
      // With a fraction, two parts are minutes and seconds.
      seconds.empty() && rest_.starts_with('.') ? set_time("", digits, minutes) : set_time(digits, minutes, seconds);
    } else if (wants_time && (digits.size() == 6 || digits.size() == 4) &&
               (has_whole_date() || !rest_.starts_with('-'))) {
      set_time(digits.substr(0, 2), digits.substr(2, 2), digits.substr(4));
    } else if (has_whole_date()) {
      refuse_text();
    } else if (numbers_.empty() && month_ == 0 && digits.size() >= 6 && !rest_.starts_with('-')) {
      numbers_ = {digits.substr(0, digits.size() - 4), digits.substr(digits.size() - 4, 2),
                  digits.substr(digits.size() - 2)};
      is_packed_ = true;
    } else {
      numbers_.push_back(digits);
      skip_separator();
    }
  }

  void set_time(std::string_view hours, std::string_view minutes, std::string_view seconds) {
    if (micros) refuse_text();
    micros =
        (number_in(hours) * hour_micros) + (number_in(minutes) * minute_micros) + (number_in(seconds) * second_micros);
    if (take('.')) {
      const std::string fraction = "0." + std::string(take_while(is_digit)) + '0';
      *micros += std::llrint(parse_float<double>(fraction) * 1e6);
    }
    if (number_in(minutes) > 59 || number_in(seconds) > 60 || *micros > day_micros) fail_range("date/time field value");
  }

  void read_signed() {
    const std::string word = to_lower(trim_blanks(rest_));
    if (word == "+infinity" || word == "-infinity") {
      special = {word[0] == '-' ? -INT64_MAX : INT64_MAX};
      rest_ = {};
      return;
    }
    if (zone || seconds_east) refuse_text();
    const int sign = take('-') ? -1 : (take('+'), 1);
    take_while(is_blank);
    seconds_east = parse_offset(take_while([](char c) { return is_digit(c) || c == ':'; }), true);
    if (!seconds_east || *seconds_east >= 16 * 3600) refuse_text();
    *seconds_east *= sign;
  }

  void read_word() {
    const std::string_view start = rest_;
    const std::string word = to_lower(take_while(is_letter));
    const int days = word == "today" ? 0 : word == "tomorrow" ? 1 : word == "yesterday" ? -1 : 2;
    if ((word == "t" && !rest_.empty() && is_digit(rest_[0])) || word == "at" || word == "on" || word == "ad") return;
    if (word == "bc") {
      is_before_christ_ = true;
    } else if (word == "am" || word == "pm") {
      meridiem_hours_ = word == "pm" ? 12 : 0;
    } else if (word == "infinity" || word == "epoch") {
      special = {word == "epoch" ? 0 : INT64_MAX};
    } else if (word == "now") {
      date = date_of(formats_.zone.local(formats_.now));
      micros = time_of(formats_.zone.local(formats_.now)).micros;
      seconds_east = formats_.zone.seconds_east_at(formats_.now);
    } else if (days != 2) {
      date = {date_of(formats_.zone.local(formats_.now)).days + days};
    } else if (word == "allballs") {
      micros = 0;
      seconds_east = 0;
    } else if (const int month = month_ == 0 ? month_named(word) : 0) {
      month_ = month;
      skip_separator();
    } else if (!is_weekday(word)) {
      if (zone || seconds_east) refuse_text();
      take_while([](char c) { return !is_blank(c); });
      zone = zone_named(start.substr(0, start.size() - rest_.size()));
    }
  }

  // An abbreviation that the connection's own zone uses has that zone's meaning.
  [[nodiscard]] Zone zone_named(std::string_view name) const {
    for (const std::int64_t days : {0, 182}) {
      const Instant then{{formats_.now.utc.micros - (days * day_micros)}};
      if (formats_.zone.abbreviation_at(then) == to_upper(name))
        return Zone::fixed(formats_.zone.seconds_east_at(then));
    }
    if (auto known = Zone::abbreviated(name)) return std::move(*known);
    if (std::ranges::all_of(name, is_letter)) refuse_text();
    return Zone::named(name);
  }

  [[nodiscard]] Date assembled_date() const {
    if (date || !has_whole_date()) refuse_text();
    const DateOrder order = formats_.date_order;
    const bool is_year_first = is_packed_ || numbers_[0].size() >= 3 ||
                               (order == DateOrder::year_first && (month_ == 0 || numbers_[1].size() < 3));
    const std::string_view year = is_year_first ? numbers_.front() : numbers_.back();
    Civil day{number_in(year), month_, number_in(is_year_first ? numbers_.back() : numbers_.front())};
    if (month_ == 0) {
      if (is_year_first && numbers_[1].size() == 3) refuse_text();
      day.month = number_in(numbers_[1]);
      if (!is_year_first && order == DateOrder::month_first) std::swap(day.month, day.day);
    }
    if (year.size() <= 2 && !is_before_christ_) day.year += day.year < 70 ? 2000 : 1900;
    if (day.year == 0) fail_range("date/time field value");
    if (is_before_christ_) day.year = 1 - day.year;
    return day.date();
  }

  const Formats& formats_;
  std::string_view text_, type_, rest_;
  std::vector<std::string_view> numbers_;  // Of the date, in the order in which they stand.
  int month_ = 0;                          // If it was named.
  int meridiem_hours_ = -1;
  bool is_packed_ = false, is_before_christ_ = false;
};

// YYYY-MM-DD, as COPY brings it by the million.
std::optional<Date> plain_date(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-' || text.starts_with("0000")) return std::nullopt;
  const std::array parts{text.substr(0, 4), text.substr(5, 2), text.substr(8)};
  if (!std::ranges::all_of(parts, is_all_digits)) return std::nullopt;
  return Civil{number_in(parts[0]), number_in(parts[1]), number_in(parts[2])}.date();
}

}  // namespace

std::optional<int> parse_offset(std::string_view text, bool may_be_packed) {
  const int sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0 || text.starts_with('+')) text.remove_prefix(1);
  std::vector<std::string> parts = split(text, ':');
  if (may_be_packed && parts.size() == 1 && text.size() > 2)
    parts = {parts[0].substr(0, text.size() - 2), parts[0].substr(text.size() - 2)};
  const auto is_short = [](const std::string& part) { return is_all_digits(part) && part.size() <= 2; };
  if (parts.empty() || parts.size() > 3 || !std::ranges::all_of(parts, is_short)) return std::nullopt;
  parts.resize(3);
  if (number_in(parts[1]) > 59 || number_in(parts[2]) > 59) return std::nullopt;
  return sign * ((number_in(parts[0]) * 3600) + (number_in(parts[1]) * 60) + number_in(parts[2]));
}

bool names_present(std::string_view text) {
  const std::string lower = to_lower(text);
  return lower.contains("now") || lower.contains("today") || lower.contains("tomorrow") || lower.contains("yesterday");
}

Date parse_date(const Formats& formats, std::string_view text) {
  if (const auto plain = plain_date(text)) return *plain;
  const MomentReader read(formats, text, "date");
  if (!read.special && !read.date) read.refuse_text();
  return read.special ? date_of(*read.special) : *read.date;
}

TimeOfDay parse_time(const Formats& formats, std::string_view text) {
  const MomentReader read(formats, text, "time");
  if (!read.micros) read.refuse_text();
  return {*read.micros};
}

Timestamp parse_timestamp(const Formats& formats, std::string_view text) {
  const MomentReader read(formats, text, "timestamp");
  return read.special ? *read.special : read.local();
}

Instant parse_instant(const Formats& formats, std::string_view text) {
  const MomentReader read(formats, text, "timestamp with time zone");
  if (read.special) return {*read.special};
  if (read.seconds_east) return {add(read.local(), {.micros = -*read.seconds_east * second_micros})};
  return (read.zone ? *read.zone : formats.zone).instant(read.local());
}

}  // namespace lochan::dialect
