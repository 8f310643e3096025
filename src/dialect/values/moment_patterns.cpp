// to_char, to_date and to_timestamp for dates, times and intervals.
#include <algorithm>
#include <map>

#include "dialect/errors.h"
#include "dialect/values/moment_text.h"
#include "dialect/values/plain_values.h"

namespace lochan::dialect {
namespace {

constexpr std::array roman_months{"I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"};

struct PatternPart {
  std::string_view key;      // In capitals. Empty for a character that stands for itself.
  std::string_view written;  // The key as it was spelled, or that character.
  bool is_unpadded = false, is_quoted = false;
  std::string_view ordinal;  // TH or th.
};

// A key is all in capitals or all in small letters. Only names may also begin with one capital.
std::string_view key_at(std::string_view text) {
  static const auto keys = split(
      "A.D. A.M. AD AM B.C. BC CC DAY DDD DD DY D FF1 FF2 FF3 FF4 FF5 FF6 FX HH24 HH12 HH IDDD ID IW IYYY IYY IY I J "
      "MI "
      "MM MONTH MON MS OF P.M. PM Q RM SSSSS SSSS SS TZH TZM TZ US WW W Y,YYY YYYY YYY YY Y",
      ' ');
  const int first = std::toupper(static_cast<unsigned char>(text[0]));
  for (const std::string& key : keys) {
    if (key[0] != first) continue;
    const bool is_name = key == "DAY" || key == "DY" || key.starts_with("MON");
    if (text.starts_with(key) || text.starts_with(to_lower(key)) ||
        (is_name && text.starts_with(key[0] + to_lower(key.substr(1)))))
      return key;
  }
  return {};
}

std::vector<PatternPart> split_pattern(std::string_view rest) {
  std::vector<PatternPart> parts;
  const auto take = [&](std::size_t size) { return std::exchange(rest, rest.substr(size)).substr(0, size); };
  const auto starts = [&](std::string_view word) { return rest.starts_with(word) || rest.starts_with(to_lower(word)); };
  for (bool is_quoted = false; !rest.empty();) {
    PatternPart part{.is_quoted = is_quoted};
    const std::string_view prefix = !is_quoted && (starts("FM") || starts("TM")) ? take(2) : "";
    if (rest.empty()) break;
    if (!is_quoted) part.key = key_at(rest);
    if (!is_quoted && !part.key.empty()) {
      part.written = take(part.key.size());
      part.is_unpadded = to_upper(prefix) == "FM" || (!prefix.empty() && (part.key == "DAY" || part.key == "MONTH"));
      if (starts("TH")) part.ordinal = take(2);
      if (part.ordinal.empty() && rest.starts_with("SP")) take(2);
    } else if (rest[0] == '"') {
      is_quoted = !is_quoted;
      take(1);
      continue;
    } else {
      if (rest.size() > 1 && rest[0] == '\\' && (is_quoted || rest[1] == '"')) take(1);
      part.written = take(1);
    }
    parts.push_back(part);
  }
  return parts;
}

// A dashboard has one pattern for many rows.
const std::vector<PatternPart>& parts_of(std::string_view pattern) {
  thread_local std::string last;
  thread_local std::vector<PatternPart> parts;
  if (pattern != last) parts = split_pattern(last = pattern);
  return parts;
}

struct Shown {
  std::optional<Date> date;  // Absent for an interval.
  Civil day;
  std::int64_t micros = 0;
  int seconds_east = 0;
  std::string zone;
};

std::string in_case_of(const PatternPart& part, std::string_view name, std::size_t width = 0) {
  std::string text = part.written == part.key         ? to_upper(name)
                     : part.written[0] == part.key[0] ? std::string(name)
                                                      : to_lower(name);
  if (!part.is_unpadded && text.size() < width) text.resize(width, ' ');
  return text;
}

// The number, and how many digits it is padded to.
std::optional<std::pair<std::int64_t, int>> number_of(std::string_view key, const Shown& shown) {
  const std::int64_t hours = shown.micros / hour_micros;
  const auto of_era = [&](int year) { return !shown.date || year > 0 ? year : 1 - year; };
  const auto last_digits = [&](int year) {
    static constexpr std::array sizes{1, 10, 100, 1000};
    return std::pair<std::int64_t, int>(key.size() == 4 ? of_era(year) : of_era(year) % sizes.at(key.size()),
                                        key.size());
  };
  if (key == "HH24") return {{hours, 2}};
  if (key.starts_with("HH")) return {{hours % 12 == 0 ? 12 : hours % 12, 2}};
  if (key == "MI") return {{shown.micros % hour_micros / minute_micros, 2}};
  if (key == "SS") return {{shown.micros % minute_micros / second_micros, 2}};
  if (key.starts_with("SSSS")) return {{shown.micros / second_micros, 0}};
  if (key == "MM") return {{shown.day.month, 2}};
  if (key == "DD") return {{shown.day.day, 2}};
  if (key.find_first_not_of('Y') == std::string_view::npos) return last_digits(shown.day.year);
  if (!shown.date) return std::nullopt;
  const Date date = *shown.date;
  const auto part = [&](Unit unit) { return static_cast<std::int64_t>(*extract(unit, date)->units.small()); };
  if (key == "DDD") return {{part(Unit::day_of_year), 3}};
  if (key == "IDDD") return {{((part(Unit::week) - 1) * 7) + part(Unit::iso_weekday), 3}};
  if (key == "D") return {{weekday_of(date) + 1, 0}};
  if (key == "ID") return {{part(Unit::iso_weekday), 0}};
  if (key == "W") return {{((shown.day.day - 1) / 7) + 1, 0}};
  if (key == "WW") return {{((part(Unit::day_of_year) - 1) / 7) + 1, 2}};
  if (key == "IW") return {{part(Unit::week), 2}};
  if (key == "Q") return {{part(Unit::quarter), 0}};
  if (key == "CC") return {{part(Unit::century), 2}};
  if (key == "J") return {{part(Unit::julian), 0}};
  if (key.starts_with('I')) return last_digits(IsoWeek::of(date).year);
  return std::nullopt;
}

std::string with_ordinal(const PatternPart& part, const std::string& digits) {
  if (part.ordinal.empty()) return digits;
  const int last = digits.back() - '0';
  const bool is_teen = digits.size() > 1 && digits[digits.size() - 2] == '1';
  const char* ending = std::array{"th", "st", "nd", "rd"}.at(is_teen || last > 3 ? 0 : last);
  return digits + (part.ordinal == "TH" ? to_upper(ending) : ending);
}

std::string text_of(const PatternPart& part, const Shown& shown) {
  const std::string_view key = part.key;
  if (key == "FX") return {};
  if (const auto number = number_of(key, shown)) {
    if (!shown.date && number->first < 0 && key == "DD") return with_ordinal(part, std::to_string(number->first));
    const int width = part.is_unpadded ? 0 : number->second;
    return with_ordinal(
        part, std::format("{}{:0{}}", number->first < 0 ? "-" : "", std::abs(number->first), std::max(width, 1)));
  }
  if (key == "MS" || key == "US" || key.starts_with("FF")) {
    const int places = key == "MS" ? 3 : key == "US" ? 6 : key[2] - '0';
    const auto unit = static_cast<std::int64_t>(*Integer::power_of_ten(6 - places).small());
    return with_ordinal(part, std::format("{:0{}}", shown.micros % second_micros / unit, places));
  }
  const bool has_dots = key.contains('.');
  if (key == "AM" || key == "PM" || key.ends_with("M."))
    return in_case_of(part, shown.micros / hour_micros % 24 >= 12 ? has_dots ? "P.M." : "PM"
                            : has_dots                            ? "A.M."
                                                                  : "AM");
  if (!shown.date) refuse(std::format("The pattern {} for an interval", key));
  if (key.starts_with('A') || key.starts_with('B'))
    return in_case_of(part, shown.day.year <= 0 ? has_dots ? "B.C." : "BC" : has_dots ? "A.D." : "AD");
  if (key == "MONTH") return in_case_of(part, month_name(shown.day.month), 9);
  if (key == "MON") return in_case_of(part, month_name(shown.day.month).substr(0, 3));
  if (key == "DAY") return in_case_of(part, weekday_name(weekday_of(*shown.date)), 9);
  if (key == "DY") return in_case_of(part, weekday_name(weekday_of(*shown.date)).substr(0, 3));
  if (key == "RM") return in_case_of(part, roman_months.at(shown.day.month - 1), 4);
  if (key == "TZ") return in_case_of(part, shown.zone);
  const std::string offset = offset_text(shown.seconds_east / 60 * 60, key != "OF");
  if (key == "OF") return part.is_unpadded && offset[1] == '0' ? offset[0] + offset.substr(2) : offset;
  if (key.starts_with("TZ")) return key == "TZH" ? offset.substr(0, 3) : offset.substr(4);
  const std::int64_t year = number_of("YYYY", shown)->first;
  return with_ordinal(part, std::format("{},{:03}", year / 1000, year % 1000));
}

std::string shown_by(const Shown& shown, std::string_view pattern) {
  std::string out;
  for (const PatternPart& part : parts_of(pattern))
    out += part.key.empty() ? std::string(part.written) : text_of(part, shown);
  return out;
}

class PatternReader {
 public:
  PatternReader(std::string_view text, std::string_view pattern) : text_(text), rest_(text) {
    const std::vector<PatternPart>& parts = parts_of(pattern);
    for (std::size_t i = 0; i < parts.size() && !rest_.empty(); ++i) {
      const PatternPart& part = parts[i];
      if (!part.key.empty() || i == 0) skip_blanks();
      if (part.key.empty()) {
        skip_for(part);
        continue;
      }
      const bool is_before_number =
          i + 1 < parts.size() &&
          (parts[i + 1].key.empty() ? is_digit(parts[i + 1].written[0]) : digits_of(parts[i + 1].key) > 0);
      read(part, is_before_number && !part.is_unpadded && part.ordinal.empty());
      if (!part.ordinal.empty()) rest_.remove_prefix(std::min<std::size_t>(rest_.size(), 2));
      spare_skips_ = 0;
      skip_blanks();
    }
  }

  [[nodiscard]] Date date() const {
    if (found_.contains("J")) return checked_date(found_.at("J") - julian_day_of_1970);
    const auto given = static_cast<int>(get("Y", 0));
    const int signed_year = get("BC", 0) == 1 ? -given : given;
    const int year = signed_year < 0 ? signed_year + 1 : signed_year;
    if (found_.contains("IW"))
      return checked_date(IsoWeek{year, static_cast<int>(get("IW", 1))}.monday().days + get("ID", 1) - 1);
    if (found_.contains("DDD")) {
      const Date day = checked_date(Civil{year}.date().days + get("DDD", 1) - 1);
      if (Civil::of(day).year != year || found_.contains("MM") || found_.contains("DD")) refuse_text();
      return day;
    }
    return Civil{year, static_cast<int>(get("MM", 1)), static_cast<int>(get("DD", 1))}.date();
  }

  [[nodiscard]] Instant instant(const Zone& zone) const {
    std::int64_t hours = get("HH", 0);
    if (is_of_twelve_) {
      if (hours < 1 || hours > 12) fail(std::format("hour {} is invalid for the 12-hour clock", hours), "Use HH24.");
      hours = (hours % 12) + (12 * get("PM", 0));
    }
    const auto is_within = [&](const char* key, std::int64_t most) { return get(key, 0) >= 0 && get(key, 0) <= most; };
    if (!is_within("HH", 23) || !is_within("MI", 59) || !is_within("SS", 59) || !is_within("SSSS", 86'399) ||
        !is_within("US", 999'999))
      fail_range("date/time field value");
    const std::int64_t seconds = (hours * 3600) + (get("MI", 0) * 60) + get("SS", 0) + get("SSSS", 0);
    const Timestamp local = timestamp_of(date(), (seconds * second_micros) + get("US", 0));
    const Instant read =
        found_.contains("TZH") || found_.contains("TZM")
            ? Instant{add(local,
                          {.micros = -zone_sign_ * ((get("TZH", 0) * hour_micros) + (get("TZM", 0) * minute_micros))})}
            : zone.instant(local);
    return {rounded(read.utc, places_)};
  }

 private:
  [[noreturn]] void refuse_text() const {
    fail(std::format("invalid input syntax for type date: {} does not fit its pattern", excerpt(text_)));
  }

  static std::size_t digits_of(std::string_view key) {
    static const std::map<std::string_view, std::size_t> sizes{
        {"YYYY", 4}, {"YYY", 3},  {"YY", 2},   {"Y", 1},  {"IYYY", 4}, {"MM", 2},    {"DD", 2},  {"DDD", 3},
        {"HH", 2},   {"HH12", 2}, {"HH24", 2}, {"MI", 2}, {"SS", 2},   {"MS", 3},    {"US", 6},  {"IW", 2},
        {"ID", 1},   {"J", 1},    {"Q", 1},    {"D", 1},  {"SSSS", 4}, {"SSSSS", 5}, {"TZM", 2}, {"TZH", 2}};
    return key.starts_with("FF") ? key[2] - '0' : sizes.contains(key) ? sizes.at(key) : 0;
  }

  [[nodiscard]] std::int64_t get(std::string_view key, std::int64_t otherwise) const {
    return found_.contains(key) ? found_.at(key) : otherwise;
  }

  void set(std::string_view key, std::int64_t value) {
    if (found_.emplace(key, value).first->second != value) refuse_text();
  }

  void skip_blanks() {
    for (; !rest_.empty() && is_blank(rest_[0]); rest_.remove_prefix(1)) ++spare_skips_;
  }

  // A separator takes one of the text's, if there is one. Any other character takes whatever stands there.
  void skip_for(const PatternPart& part) {
    const auto is_separator = [](char c) { return c > 0 && !is_letter(c) && !is_digit(c); };
    if (rest_.empty()) return;
    if (!part.is_quoted && is_separator(part.written[0])) {
      is_separator(rest_[0]) ? rest_.remove_prefix(1) : void(--spare_skips_);
    } else if (spare_skips_ > 0) {
      --spare_skips_;
    } else {
      rest_.remove_prefix(1);
    }
  }

  template <typename Name>
  int take_name(int first, int last, const Name& name_of) {
    for (int place = first; place <= last; ++place) {
      const std::string name = to_lower(name_of(place));
      if (to_lower(rest_.substr(0, name.size())) != name) continue;
      rest_.remove_prefix(name.size());
      return place;
    }
    refuse_text();
  }

  // Returns how many characters it took.
  std::size_t take_number(std::size_t size, bool is_exact, std::int64_t& number) {
    const std::size_t sign = rest_.starts_with('-') || rest_.starts_with('+') ? 1 : 0;
    if (!is_exact) size = std::min(rest_.find_first_not_of("0123456789", sign), rest_.size());
    if (size > rest_.size() || size > 9 || size <= sign ||
        !std::ranges::all_of(rest_.substr(sign, size - sign), is_digit))
      refuse_text();
    number = parse_whole(rest_.substr(0, size), "integer", INT32_MAX);
    rest_.remove_prefix(size);
    return size;
  }

  void read_zone(std::string_view key, bool is_exact) {
    // A separator may have taken the minus sign.
    const bool had_minus = spare_skips_ > 0 && text_[text_.size() - rest_.size() - 1] == '-';
    zone_sign_ = rest_.starts_with('-') || had_minus ? -1 : 1;
    if (rest_.starts_with('-') || rest_.starts_with('+')) rest_.remove_prefix(1);
    take_number(2, is_exact, found_["TZH"]);
    if (key == "TZH" || !rest_.starts_with(':')) return;
    rest_.remove_prefix(1);
    take_number(2, is_exact, found_["TZM"]);
  }

  void read(const PatternPart& part, bool is_exact) {
    const std::string_view key = part.key;
    const std::size_t size = key == "MON" || key == "DY" ? 3 : std::string_view::npos;
    const auto of_two = [&](const char* first, const char* second) {
      return take_name(0, 1, [&](int place) {
        const char* name = place == 0 ? first : second;
        return key.contains('.') ? std::string{name[0], '.', name[1], '.'} : std::string(name);
      });
    };
    if (key.starts_with("MON"))
      return set("MM", take_name(1, 12, [&](int month) { return month_name(month).substr(0, size); }));
    if (key == "DAY" || key == "DY")
      return set("ID", ((take_name(0, 6, [&](int day) { return weekday_name(day).substr(0, size); }) + 6) % 7) + 1);
    if (key == "TZH" || key == "OF" || (key == "TZ" && !rest_.empty() && !is_letter(rest_[0])))
      return read_zone(key, is_exact);
    if (key == "AD" || key == "BC" || key == "A.D." || key == "B.C.") return set("BC", of_two("ad", "bc"));
    if (key == "AM" || key == "PM" || key.ends_with("M.")) {
      is_of_twelve_ = true;
      return set("PM", of_two("am", "pm"));
    }
    if (digits_of(key) == 0) refuse(std::format("Reading the pattern {}", key));
    std::int64_t number = 0;
    const auto length = static_cast<int>(take_number(digits_of(key), is_exact, number));
    if (key == "MS" || key == "US" || key.starts_with("FF")) {
      if (length > (key == "MS" ? 3 : 6)) refuse_text();
      if (key.starts_with("FF")) places_ = key[2] - '0';
      found_["US"] += number * static_cast<std::int64_t>(*Integer::power_of_ten(6 - length).small());
    } else if (key.ends_with('Y')) {
      // A short year is the nearest to 2020.
      const int shift = number < 70 ? 2000 : number < 100 ? 1900 : number < 520 ? 2000 : 1000;
      set("Y", key.size() < 4 && length < 4 ? number + shift : number);
    } else {
      is_of_twelve_ = is_of_twelve_ || key == "HH" || key == "HH12";
      set(key.starts_with("HH") ? "HH" : key.substr(0, 4), number);
    }
  }

  std::string_view text_, rest_;
  std::map<std::string_view, std::int64_t> found_;
  int spare_skips_ = 0;  // Characters of the text that were passed over with none of the pattern.
  int zone_sign_ = 1, places_ = 6;
  bool is_of_twelve_ = false;
};

}  // namespace

std::string formatted(Timestamp moment, std::string_view pattern) {
  return shown_by({date_of(moment), Civil::of(date_of(moment)), time_of(moment).micros}, pattern);
}

std::string formatted(const Zone& zone, Instant instant, std::string_view pattern) {
  const Timestamp local = zone.local(instant);
  return shown_by({date_of(local), Civil::of(date_of(local)), time_of(local).micros, zone.seconds_east_at(instant),
                   zone.abbreviation_at(instant)},
                  pattern);
}

std::string formatted(Interval span, std::string_view pattern) {
  return shown_by({.day = {span.months / 12, span.months % 12, span.days}, .micros = span.micros}, pattern);
}

Date parse_date_by(std::string_view text, std::string_view pattern) { return PatternReader(text, pattern).date(); }

Instant parse_instant_by(const Zone& zone, std::string_view text, std::string_view pattern) {
  return PatternReader(text, pattern).instant(zone);
}

}  // namespace lochan::dialect
